"""Takes the pictures of the viewer that the manual shows. It needs the `browser` extra."""

import sys
import tempfile
from pathlib import Path

import funcgraph as fg

kernel = fg.Variable(fg.zeros([48, 96]), name="kernel")


@fg.function
def lstm_cell(x, h, c):
    both = fg.concat([x, h], 1)
    gates = both @ kernel
    f, g, o = fg.split(gates, 3, 1)
    keep = fg.sigmoid(fg.identity(f))
    c = keep * c + (1 - keep) * fg.tanh(g)
    h = fg.sigmoid(o) * fg.tanh(c)
    return h, fg.tanh(c)


def resnet_step():
    keras = fg.keras
    model = keras.applications.ResNet50(weights=None, input_shape=(32, 32, 3), classes=10)
    optimizer, loss_of = keras.optimizers.Adam(), keras.losses.SparseCategoricalCrossentropy()
    optimizer.build(model.trainable_variables)

    @fg.function
    def train_step(x, y):
        with fg.GradientTape() as tape:
            loss = loss_of(y, model(x, training=True))
        optimizer.apply(tape.gradient(loss, model.trainable_variables), model.trainable_variables)
        return loss

    specs = fg.TensorSpec([2, 32, 32, 3]), fg.TensorSpec([2], fg.int32)
    return train_step.get_concrete_function(*specs)


def take(name, page, fragment):
    sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))
    from support.browsers import Reader, chromium

    with chromium() as driver, tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "viewer.html")
        path.write_text(page, encoding="utf-8")
        driver.browsing_context.set_viewport(
            context=driver.current_window_handle,
            viewport={"width": 1280, "height": 880},
            device_pixel_ratio=1.25,
        )
        Reader(driver).visit(f"{path.as_uri()}#{fragment}")
        driver.save_screenshot(Path(__file__).with_name(name))


def main():
    cell = lstm_cell.get_concrete_function(*(fg.TensorSpec([8, size]) for size in (16, 32, 32)))
    take("viewer.png", cell.dump("html"), "pass=merge_common&side=before&node=MatMul")
    groups = "unfold=resnet50/conv2_*&unfold=resnet50/conv2_block1_*"
    place = f"{groups}&node=resnet50/conv2_block1_0_conv/&view=480+700+0.7"
    take("groups.png", resnet_step().dump("html"), place)


if __name__ == "__main__":
    main()
