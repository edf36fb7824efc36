"""`fit`, `evaluate`, `predict` and loops of one's own."""

import glob

import keras
import numpy as np
import tensorflow as tf
from cases import case, floats, ints
from keras import callbacks, layers

LOSS = "sparse_categorical_crossentropy"


def classifier(*hidden, optimizer="adam", **options):
    stack = [keras.Input([4]), layers.Dense(5, "tanh"), *hidden, layers.Dense(3, "softmax")]
    model = keras.Sequential(stack)
    model.compile(optimizer, LOSS, metrics=["accuracy"], **options)
    return model


def fitted(model, *data, epochs=2, **options):
    history = model.fit(*data, epochs=epochs, verbose=0, **options).history
    return history, model.get_weights()


def examples(count=20):
    return floats(count, 4), ints(count)


def traces_during(model, names, action):
    """How often each of the model's methods of these names is traced."""
    counts = {name: [] for name in names}

    def count(method, log):
        def counted(data):
            log.append(1)
            return method(data)

        return counted

    for name, log in counts.items():
        setattr(model, name, count(getattr(model, name), log))
    action()
    return [len(log) for log in counts.values()]


@case
def arrays():
    model, (x, y) = classifier(layers.BatchNormalization(), layers.Dropout(0.3)), examples()
    result = fitted(model, x, y, batch_size=6, validation_split=0.2)
    return result, model.evaluate(x, y, verbose=0), model.predict(x, batch_size=8, verbose=0)


@case
def traces_settle():
    model, (x, y) = classifier(layers.BatchNormalization(), layers.Dropout(0.3)), examples()

    def train():
        model.fit(x, y, batch_size=8, epochs=3, validation_data=(x, y), verbose=0)
        model.predict(x, batch_size=8, verbose=0)
        model(x, training=True)
        classifier()
        model.fit(x, y, batch_size=8, epochs=2, validation_data=(x, y), verbose=0)
        model.predict(x, batch_size=8, verbose=0)

    return traces_during(model, ["train_step", "test_step", "predict_step"], train)


@case
def weights_of_classes_and_samples():
    model, (x, y) = classifier(weighted_metrics=["accuracy"]), examples()
    first = fitted(model, x, y, class_weight={0: 1.0, 1: 3.0, 2: 0.5})
    dataset = tf.data.Dataset.from_tensor_slices((x, y)).batch(20)
    second = fitted(model, dataset, class_weight={0: 2.0, 1: 1.0, 2: 0.5}, shuffle=False)
    return first, second, fitted(model, x, y, sample_weight=floats(20))


@case
def datasets():
    model, data = classifier(), tf.data.Dataset.from_tensor_slices(examples())
    endless = data.shuffle(8, seed=1).repeat().batch(5).prefetch(1)
    options = {"steps_per_epoch": 3, "validation_data": data.batch(8), "shuffle": False}
    unknown = data.filter(lambda x, y: y > 0).batch(4)
    return fitted(model, endless, **options), model.predict(unknown, verbose=0)


@case
def tensors_generators_and_py_datasets():
    model, (x, y) = classifier(), examples()

    class Batches(keras.utils.PyDataset):
        def __len__(self):
            return 4

        def __getitem__(self, index):
            return x[index::4], y[index::4]

    generator = ((x[i::4], y[i::4]) for i in range(4))
    return [
        fitted(model, tf.constant(x), tf.constant(y), batch_size=5),
        fitted(model, generator, epochs=1, shuffle=False),
        fitted(model, Batches(workers=2), shuffle=False),
    ]


@case
def steps_per_execution():
    model, (x, y) = classifier(steps_per_execution=3), examples()
    result = fitted(model, x, y, batch_size=4, validation_data=(x, y))
    return result, model.predict(x, batch_size=4, verbose=0)


@case
def compiled_and_eager():
    data = examples()
    return [fitted(classifier(**x), *data) for x in ({"jit_compile": True}, {"run_eagerly": True})]


@case
def single_batches():
    model, (x, y) = classifier(), examples()
    return model.train_on_batch(x, y), model.test_on_batch(x, y), model.predict_on_batch(x)


@case
def several_inputs_and_outputs():
    left, right = keras.Input([4], name="left"), keras.Input([2], name="right")
    dense = layers.Dense(3, kernel_regularizer="l2", activity_regularizer="l1")
    joined = layers.Concatenate()([dense(left), right * 2])
    outputs = {"a": layers.Dense(1, "sigmoid")(joined), "b": layers.Dense(2)(joined)}
    model = keras.Model({"left": left, "right": right}, outputs)
    metrics = {"a": ["AUC", "Precision"], "b": ["mae"]}
    model.compile("rmsprop", {"a": "binary_crossentropy", "b": "mse"}, {"a": 2, "b": 1}, metrics)
    x, y = (
        {"left": floats(9, 4), "right": floats(9, 2)},
        {"a": ints(9, 1, high=2), "b": floats(9, 2)},
    )
    return fitted(model, x, y, batch_size=4)


class Noisy(layers.Layer):
    """It has no `build` and no `compute_output_shape`, so Keras runs it to learn."""

    def __init__(self):
        super().__init__()
        self.dense, self.seeds = layers.Dense(4), keras.random.SeedGenerator(3)

    def call(self, x, training=False):
        x = self.dense(x)
        self.add_loss(0.1 * tf.reduce_mean(x**2))
        return x + keras.random.normal(tf.shape(x), seed=self.seeds) if training else x


@case
def subclass_built_by_its_first_step():
    class Net(keras.Model):
        def __init__(self):
            super().__init__()
            self.blocks = [Noisy(), keras.Sequential([Noisy(), layers.Dense(3, "softmax")])]

        def call(self, x):
            for block in self.blocks:
                x = block(x)
            return x

    model = Net()
    model.compile("adam", LOSS)
    return fitted(model, *examples(), batch_size=8, validation_split=0.2)


@case
def own_train_step():
    class Clipped(keras.Model):
        def __init__(self, *args):
            super().__init__(*args)
            self.norm = keras.metrics.Mean(name="norm")

        def train_step(self, data):
            with tf.GradientTape() as tape:
                loss = self.compute_loss(y=data[1], y_pred=self(data[0], training=True))
            gradients, norm = tf.clip_by_global_norm(tape.gradient(loss, self.trainable_weights), 1)
            self.optimizer.apply(gradients, self.trainable_weights)
            self.norm.update_state(norm)
            return {"norm": self.norm.result()}

    x = keras.Input([4])
    model = Clipped(x, layers.Dense(3, "softmax")(Noisy()(x)))
    model.compile("sgd", LOSS)
    return fitted(model, *examples(), batch_size=10)


@case
def own_loop():
    model, scale = classifier(layers.BatchNormalization()), tf.Variable(1.0)
    optimizer, mean = keras.optimizers.AdamW(0.1), keras.metrics.Mean()
    loss_of = keras.losses.SparseCategoricalCrossentropy()

    @tf.function
    def epoch(dataset):
        for x, y in dataset:
            with tf.GradientTape() as tape:
                loss = loss_of(y, model(x * scale, training=True))
            if loss > 0:
                mean(loss)
            weights = [scale, *model.trainable_variables]
            optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights, strict=True))

    dataset = tf.data.Dataset.from_tensor_slices(examples()).batch(8)
    for _ in range(2):
        mean.reset_state()
        epoch(dataset)
    return mean.result(), scale, optimizer.iterations, model.layers[-1].kernel


@case
def masked_recurrence():
    model = keras.Sequential([layers.Embedding(6, 3, mask_zero=True)])
    model.add(layers.Bidirectional(layers.LSTM(2, return_sequences=True, dropout=0.2)))
    model.add(layers.GRU(2, return_sequences=True))
    model.add(layers.Dense(3, "softmax"))
    model.compile("adam", LOSS, metrics=["accuracy"])
    return fitted(model, ints(10, 5, high=6), ints(10, 5), batch_size=4)


@case
def stateful_recurrence():
    model = keras.Sequential([keras.Input([3, 2], 2), layers.SimpleRNN(2, stateful=True)])
    model.compile("sgd", "mse")
    return fitted(model, floats(4, 3, 2), floats(4, 2), batch_size=2, shuffle=False)


@case
def attention():
    tokens = keras.Input([None], dtype="int32")
    x = layers.Embedding(6, 4, mask_zero=True)(tokens)
    x = layers.LayerNormalization()(x + layers.MultiHeadAttention(2, 2)(x, x, use_causal_mask=True))
    model = keras.Model(tokens, layers.Dense(3, "softmax")(layers.GlobalAveragePooling1D()(x)))
    model.compile(keras.optimizers.SGD(0.1, 0.9, clipnorm=1), LOSS)
    return fitted(model, ints(8, 5, high=6), ints(8), batch_size=4)


@case
def augmented_images():
    augment = [layers.RandomFlip(), layers.RandomRotation(0.1), layers.Rescaling(2.0)]
    convolve = [layers.Conv2D(2, 3), layers.MaxPooling2D(), layers.BatchNormalization()]
    model = keras.Sequential([*augment, *convolve, layers.Flatten(), layers.Dense(3, "softmax")])
    model.compile("sgd", LOSS)
    dataset = tf.data.Dataset.from_tensor_slices((floats(8, 6, 6, 1), ints(8))).batch(4)
    zoom = layers.RandomZoom(0.2)
    return fitted(model, dataset.map(lambda x, y: (zoom(x), y)), shuffle=False)


TEXT = ["the cat sat", "The dog, the cat!", "a dog sat down", "down"]


def text_model():
    words = layers.TextVectorization(output_sequence_length=4)
    words.adapt(TEXT)
    stack = [words, layers.Embedding(9, 2), layers.GlobalAveragePooling1D(), layers.Dense(1)]
    return keras.Sequential([keras.Input([], dtype="string"), *stack])


@case
def text():
    model = text_model()
    model.compile("adagrad", "mse")
    result = fitted(model, tf.constant(TEXT), floats(4, 1), batch_size=2)
    return result, model.layers[0].get_vocabulary()


@case
def features():
    kinds = {"age": "float_normalized", "size": "float_discretized", "town": "string_categorical"}
    space = keras.utils.FeatureSpace({**kinds, "n": "integer_hashed"}, crosses=[("town", "n")])
    rows = {"age": floats(4), "size": floats(4), "town": TEXT, "n": ints(4)}
    dataset = tf.data.Dataset.from_tensor_slices(rows)
    space.adapt(dataset)
    return list(dataset.batch(2).map(space))


@case
def sparse_and_ragged_inputs():
    model = keras.Sequential([keras.Input([4], sparse=True), layers.Dense(2)])
    model.compile("sgd", "mse")
    x = tf.sparse.from_dense(floats(6, 4) * ints(6, 4, high=2).astype("f"))
    lookup = keras.Sequential([layers.IntegerLookup(vocabulary=[5, 7])])
    rows = tf.ragged.constant([[5, 7], [], [7, 1, 5]], tf.int64)
    return fitted(model, x, floats(6, 2), batch_size=3), lookup.predict(rows, 2, verbose=0)


@case
def mixed_precision():
    keras.config.set_dtype_policy("mixed_float16")
    history, weights = fitted(classifier(optimizer="sgd"), *examples())
    return np.float16(history["loss"]), [np.float16(x) for x in weights]


@case
def with_callbacks():
    model, data = classifier(), examples()
    used = [
        callbacks.LearningRateScheduler(lambda epoch, rate: rate * 3),
        callbacks.ReduceLROnPlateau(patience=1, min_delta=9),
        callbacks.EarlyStopping(patience=2, min_delta=9, restore_best_weights=True),
        callbacks.ModelCheckpoint("best.keras", save_best_only=True),
        callbacks.BackupAndRestore("backup"),
        callbacks.TerminateOnNaN(),
        callbacks.CSVLogger("log.csv"),
    ]
    result = fitted(model, *data, epochs=9, validation_data=data, callbacks=used)
    return result, keras.saving.load_model("best.keras").get_weights()


@case
def tensorboard():
    from tensorboard.compat.proto.event_pb2 import Event

    options = {"histogram_freq": 1, "write_images": True, "update_freq": 1}
    board, data = callbacks.TensorBoard("logs", **options), examples()
    fitted(classifier(), *data, batch_size=10, validation_data=data, callbacks=[board])
    logged = {}
    for path in glob.glob("logs/*/events*"):
        for event in map(Event.FromString, tf.data.TFRecordDataset(path).as_numpy_iterator()):
            for value in event.summary.value:
                logged.setdefault(f"{path.split('/')[1]}/{value.tag}", []).append(event.step)
    return logged
