import pytest

from groupact.runtime import GroupactError
from groupact.train.checkpoint import untrained_model
from groupact.train.recipe import load_recipe, recipe_names


def written(tmp_path, text):
    (tmp_path / "mine.toml").write_text(text)
    return load_recipe(tmp_path / "mine.toml")


@pytest.mark.parametrize("name", recipe_names())
def test_every_recipe_builds(name):
    recipe = load_recipe(name)
    if recipe.video:  # the full one takes seconds to fill with random numbers
        recipe = load_recipe(name, video={"backbone": "test_xclip"})
    assert tuple(untrained_model(recipe).branches) == recipe.branches


def test_a_file_overrides_single_fields_and_finds_weights_beside_itself(tmp_path):
    recipe = written(
        tmp_path, 'base = "Volleyball"\n[Input.flow]\nmethod = "dis"\n[rgb]\nweights = "w.pt"'
    )
    assert (recipe.name, recipe.input.flow.method, recipe.input.height) == ("mine", "dis", 720)
    assert (recipe.rgb.weights, recipe.rgb.epochs) == (str(tmp_path / "w.pt"), 70)


@pytest.mark.parametrize(
    ("branches", "weights"), [(["static", "rgb", "flow"], [1, 1, 1]), (["static", "flow"], [1, 2])]
)
def test_the_dynamic_branches_together_weigh_twice_the_static(tmp_path, branches, weights):
    spec = written(tmp_path, f'base = "edge"\nbranches = {branches}').spec(
        ("a", "b"), (), trained=True
    )
    assert spec.fusion == dict(zip(branches, weights, strict=True))


def test_the_video_branch_weighs_as_much_as_the_others():
    spec = load_recipe("accurate").spec(("a", "b"), (), trained=True)
    assert spec.fusion == {"static": 1, "rgb": 1, "flow": 1, "video": 3}


@pytest.mark.parametrize("name", ["volleyball", "collective", "volleyball-stream", "sgd"])
def test_the_papers_recipes_take_nothing_from_beyond_them(name):
    plan = load_recipe(name)
    assert not any((plan.input.scene, plan.input.flow.timed, plan.head.gated, plan.learn_fusion))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seed = 1", "must start with base"),
        ('base = "edge"\n[head]\npart = 4', r"head\.part: no such setting"),
        ('base = "edge"\n[input]\nheight = 0', r"input\.height"),
        ("base = edge", "not valid TOML"),
        ('base = "demo"\nstatic.backbone = "nonesuch"', r"\[static\]: timm cannot build"),
        ('base = "demo"\nrgb.segments = 4', "do not divide"),
        ('base = "accurate"\nvideo.backbone = "resnet18"', "is xclip-base-patch32"),
        ('base = "tracks"\nhead.parts = 3', "has no parts"),
    ],
)
def test_a_bad_recipe_names_the_field(tmp_path, text, message):
    with pytest.raises(GroupactError, match=message):
        untrained_model(written(tmp_path, text))
