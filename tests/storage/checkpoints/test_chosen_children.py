"""Objects that choose their saved children, and objects that wrap a variable."""

import funcgraph as fg


class Weight:
    def __init__(self, value):
        self._variable = fg.Variable(value)

    @property
    def handle(self):
        return self._variable.handle

    def __tf_tensor__(self, dtype=None, name=None):
        return self._variable


class Choosy(fg.Module):
    def __init__(self, value):
        self.weights, self.scratch = [Weight(value)], fg.Variable(value)
        self._double = fg.function(lambda x: {"y": x * self.weights[0]}, [fg.TensorSpec([])])
        self.other = fg.function(lambda x: x, [fg.TensorSpec([])])

    def _trackable_children(self, save_type="checkpoint", **kwargs):
        children = super()._trackable_children(save_type, **kwargs)
        del children["scratch"]
        children["renamed"] = children.pop("weights")
        if save_type == "savedmodel":
            children["_default_save_signature"] = self._double
        return children


def test_a_checkpoint_holds_the_chosen_children_and_wrapped_variables(tmp_path):
    path = fg.train.Checkpoint(model=Choosy(2.0), lone=Weight(3.0)).write(tmp_path / "ckpt")
    names = {name.partition("/.")[0] for name, _ in fg.train.list_variables(path)}
    assert names == {"model/renamed/0", "lone", "_CHECKPOINTABLE_OBJECT_GRAPH"}

    model, late = Choosy(0.0), Weight(0.0)
    checkpoint = fg.train.Checkpoint(model=model)
    status = checkpoint.read(path)
    checkpoint.lone = late
    status.assert_consumed()
    assert fg.stack([model.weights[0], model.scratch, late]).numpy().tolist() == [2, 0, 3]


def test_an_object_names_its_default_signature(tmp_path):
    fg.saved_model.save(Choosy(2.0), tmp_path)
    loaded = fg.saved_model.load(tmp_path)
    assert loaded.signatures["serving_default"](fg.constant(4.0))["y"] == 8
    assert loaded.renamed[0] == 2


def test_a_view_for_a_saved_model_shows_functions_too():
    model, view = Choosy(1.0), fg.train.TrackableView
    assert set(view.children(model)) == {"renamed"}
    assert set(view.children(model, "savedmodel")) >= {"renamed", "other"}
