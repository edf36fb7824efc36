"""An ordinary Keras script, for an environment that has no TensorFlow."""

import numpy as np
import tensorflow as tf

x = np.linspace(-1, 1, 64, dtype=np.float32).reshape(64, 1)
data = tf.data.Dataset.from_tensor_slices((x, 3 * x + 1)).batch(64).repeat(60)
model = tf.keras.Sequential([tf.keras.Input([1]), tf.keras.layers.Dense(1)])
model.compile(tf.keras.optimizers.SGD(0.3), "mse")
model.fit(data, shuffle=False, verbose=0)
model.export("line")
np.testing.assert_allclose(tf.saved_model.load("line").serve([[2.0]]), [[7]], rtol=1e-4)
print("done")
