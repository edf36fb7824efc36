"""An ordinary Keras program. Run it with `funcgraph exec examples/keras_digits.py FOLDER`.

It reads a CSV file, trains, logs for TensorBoard, and exports the model. Run it again, and it
resumes from its checkpoint. Only its last step, which runs the export on a worker, names funcgraph.
"""

import importlib.resources
import sys
from pathlib import Path

import tensorflow as tf
from tensorflow import keras

import funcgraph as fg

# Handwritten digits from the UCI repository, as scikit-learn ships them: 64 pixels, then the label.
DIGITS = importlib.resources.files("sklearn.datasets.data") / "digits.csv.gz"
TEST_SIZE, EPOCHS_PER_RUN = 300, 5


def as_examples(lines):
    *pixels, labels = tf.io.decode_csv(lines, [0.0] * 64 + [0])
    return tf.reshape(tf.stack(pixels, axis=1) / 16, [-1, 8, 8, 1]), labels


def datasets():
    lines = tf.data.TextLineDataset(str(DIGITS), compression_type="GZIP")
    lines = lines.shuffle(2000, seed=0, reshuffle_each_iteration=False)
    examples = lines.batch(500).map(as_examples).unbatch().cache()
    test = examples.take(TEST_SIZE).batch(TEST_SIZE)
    train = examples.skip(TEST_SIZE).shuffle(1500).batch(32).prefetch(tf.data.AUTOTUNE)
    return train, test


def build():
    model = keras.Sequential(
        [
            keras.Input([8, 8, 1]),
            keras.layers.Conv2D(16, 3, activation="relu"),
            keras.layers.Flatten(),
            keras.layers.Dropout(0.1),
            keras.layers.Dense(10, activation="softmax"),
        ]
    )
    model.compile(keras.optimizers.Adam(0.01), "sparse_categorical_crossentropy", metrics=["acc"])
    model.optimizer.build(model.trainable_variables)
    return model


def main(folder):
    keras.utils.set_random_seed(0)
    (train, test), model, epochs = datasets(), build(), tf.Variable(0)
    checkpoint = tf.train.Checkpoint(model=model, optimizer=model.optimizer, epochs=epochs)
    manager = tf.train.CheckpointManager(checkpoint, folder / "checkpoints", max_to_keep=2)
    if manager.restore_or_initialize():
        print(f"Resuming after epoch {int(epochs)}")

    def save(epoch, logs):
        epochs.assign(epoch + 1)
        manager.save()

    model.fit(
        train,
        validation_data=test,
        initial_epoch=int(epochs),
        epochs=int(epochs) + EPOCHS_PER_RUN,
        shuffle=False,
        verbose=2,
        callbacks=[
            keras.callbacks.TensorBoard(folder / "logs"),
            keras.callbacks.LambdaCallback(on_epoch_end=save),
        ],
    )
    model.export(folder / "export", verbose=False)

    images, labels = test.get_single_element()
    with fg.LocalCluster(num_workers=1), tf.device("/job:worker/task:0"):
        scores = tf.saved_model.load(folder / "export").serve(images)
        is_right = tf.argmax(scores, axis=1, output_type=tf.int32) == labels
        print(f"Test accuracy {is_right.numpy().mean():.1%}, computed on {scores.device}")


if __name__ == "__main__":
    main(Path(sys.argv[1] if sys.argv[1:] else "build/keras_digits"))
