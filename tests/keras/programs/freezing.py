"""Where TensorFlow's traces go stale, so that only its eager results can be expected."""

import tensorflow as tf
from cases import case
from keras import callbacks, layers
from training import classifier, examples, fitted

IS_TENSORFLOW = "funcgraph" not in tf.Variable.__module__


@case
def changes_take_effect_on_the_next_step():
    model = classifier(layers.Dropout(0.1), optimizer="sgd", run_eagerly=IS_TENSORFLOW)

    def change(epoch, logs):
        model.layers[0].trainable = epoch != 1
        model.layers[1].rate = 0.5 if epoch == 2 else 0.1

    changes = callbacks.LambdaCallback(on_epoch_begin=change)
    return fitted(model, *examples(), epochs=4, shuffle=False, callbacks=[changes])
