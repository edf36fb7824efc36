"""Each kind of file is written to `written` and read from `to_read`, with the same results."""

import os

import keras
import numpy as np
import tensorflow as tf
from cases import case
from keras import layers
from training import TEXT, Noisy, classifier, examples, fitted, text_model

X = np.linspace(0, 1, 12, dtype=np.float32).reshape(3, 4)


def kind(name, write, read):
    def written():
        os.makedirs("written", exist_ok=True)
        return write(f"written/{name}")

    case(written, f"write/{name}")
    case(read, f"read/{name}", f"to_read/{name}")


def untrained():
    return classifier(layers.BatchNormalization())


def trained():
    model = untrained()
    fitted(model, *examples())
    return model


def one_more_step(model):
    """It depends on the optimizer's state."""
    model.train_on_batch(X, np.arange(3))
    return model(X), model.optimizer.iterations


def saving(save):
    def write(path):
        save(model := trained(), path)
        return one_more_step(model)

    return write


def read_weights(path):
    model = untrained()
    model.optimizer.build(model.trainable_weights)
    model.load_weights(path)
    return one_more_step(model)


def checkpoint_of(model):
    return tf.train.Checkpoint(model=model, optimizer=model.optimizer)


def read_checkpoint(path):
    model = untrained()
    model.optimizer.build(model.trainable_weights)
    checkpoint_of(model).read(path).assert_consumed()
    return one_more_step(model)


def write_unbuilt(path):
    layer = keras.Sequential([layers.Dense(2), Noisy()])
    layer(X + 1)
    layer.set_weights([x + 1 for x in layer.get_weights()])
    tf.train.Checkpoint(layer=layer, bias=layer.weights[1]).write(path)
    return layer(X), len(tf.train.list_variables(path))


def read_unbuilt(path):
    layer = keras.Sequential([layers.Dense(2), Noisy()])
    tf.train.Checkpoint(layer=layer).read(path).expect_partial()
    layer(X)
    return layer(X), len(tf.train.list_variables(path))


def write_export(path):
    model = classifier(layers.Reshape([5, 1]), layers.LSTM(2), layers.Dropout(0.5))
    model.export(path, verbose=False)
    return [model(X)] * 3


def read_export(path):
    loaded = tf.saved_model.load(path)
    (signed,) = loaded.signatures["serving_default"](tf.constant(X)).values()
    return loaded.serve(X), signed, layers.TFSMLayer(path)(X)


def write_archive(path):
    model, archive = text_model(), keras.export.ExportArchive()
    archive.track(model)
    archive.add_endpoint("score", model.call, [tf.TensorSpec([None], tf.string)])
    archive.add_variable_collection("last", model.layers[-1].weights)
    archive.write_out(path)
    return model(tf.constant(TEXT)), model.layers[-1].weights


def read_archive(path):
    loaded = tf.saved_model.load(path)
    return loaded.score(tf.constant(TEXT)), list(loaded.last)


def write_saved_model(path):
    tf.saved_model.save(model := trained(), path)
    return model(X)


def read_saved_model(path):
    loaded = tf.saved_model.load(path)
    return loaded.signatures["serving_default"](tf.constant(X))["output_0"]


def write_text(path):
    (model := text_model()).save(path)
    return model(tf.constant(TEXT))


kind("whole.keras", saving(keras.Model.save), lambda x: one_more_step(keras.saving.load_model(x)))
kind("only.weights.h5", saving(keras.Model.save_weights), read_weights)
kind("text.keras", write_text, lambda path: keras.saving.load_model(path)(tf.constant(TEXT)))
kind("checkpoint", saving(lambda model, path: checkpoint_of(model).write(path)), read_checkpoint)
kind("unbuilt", write_unbuilt, read_unbuilt)
kind("export", write_export, read_export)
kind("archive", write_archive, read_archive)
kind("saved_model", write_saved_model, read_saved_model)
