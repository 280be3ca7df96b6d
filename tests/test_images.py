from pathlib import Path

import numpy as np
import pytest
from helpers import logits, probabilities, random_layers, saved_model
from PIL import Image, ImageDraw, ImageOps

import mlp_eval
from mlp_eval.data.source import Pictures


def seen(path, prepare=None):
    """The 28 by 28 picture that a model would get."""
    request = Pictures((28, 28), prepare, prepare_all=False)
    return mlp_eval.load_data(path).open().head(request).reshape(28, 28).astype(float)


def seven(ink=255, paper=0, mode="L", canvas=(300, 300), shift=0):
    image = Image.new(mode, canvas, paper)
    ImageDraw.Draw(image).line([(80 + shift, 60), (200 + shift, 60), (120 + shift, 250)], ink, 22)
    return image


def test_a_drawing_is_fitted_to_20_and_centred_by_mass():
    seven().save("7.png")
    picture = seen("7.png", prepare="digit")
    rows = np.flatnonzero(picture.any(axis=1))
    assert (rows[-1] - rows[0] + 1, picture.max()) == (20, 255)
    for axis in 0, 1:
        assert np.average(np.arange(28), weights=picture.sum(axis=axis)) == pytest.approx(14, abs=0.5)


def rotated_by_exif(path):
    exif = Image.Exif()
    exif[0x0112] = 6
    seven(0, 255).rotate(90).save(path, "JPEG", exif=exif, quality=95)


def with_speck(path):
    image = seven()
    ImageDraw.Draw(image).rectangle([0, 0, 3, 3], 255)
    image.save(path, "PNG")


@pytest.mark.parametrize(
    "save",
    [
        lambda path: seven(0, 255).save(path, "BMP"),
        lambda path: seven("navy", "lightgray", "RGB").save(path, "PNG"),
        lambda path: seven((0, 0, 0, 255), (0, 0, 0, 0), "RGBA").save(path, "PNG"),
        lambda path: seven((255, 255, 255, 255), (255, 255, 255, 0), "RGBA").save(path, "PNG"),
        lambda path: seven(0, 255, canvas=(2000, 900), shift=1500).save(path, "GIF"),
        lambda path: Image.fromarray(np.asarray(seven(200, 20)).astype(np.uint16) * 257).save(path, "PNG"),
        lambda path: ImageOps.expand(seven(0, 255), 1, 0).save(path, "PNG"),
        lambda path: ImageOps.expand(seven(), 60, 255).save(path, "PNG"),
        lambda path: Image.fromarray((seven(0, 255) * np.linspace(1, 0.65, 300)).astype("u1")).save(
            path, "PNG"
        ),
        rotated_by_exif,
        with_speck,
    ],
)
def test_a_drawing_as_people_make_it(save):
    seven().save("plain.png")
    save("other")
    assert np.abs(seen("other", prepare="digit") - seen("plain.png", prepare="digit")).mean() < 2


@pytest.mark.parametrize("extras", [{}, {"dpi": (72, 72)}])
def test_a_png_reads_as_pillow_reads_it_unless_it_is_damaged(extras):
    pixels = np.random.default_rng(0).integers(0, 20, (28, 28)).cumsum(axis=1).astype(np.uint8) // 3
    Image.fromarray(pixels).save("a.png", **extras)
    np.testing.assert_array_equal(seen("a.png"), pixels)
    Path("a.png").write_bytes(Path("a.png").read_bytes()[:200])
    with pytest.raises(mlp_eval.FileError, match=r"a\.png"):
        seen("a.png")


def test_only_a_ready_image_goes_in_unasked():
    ready = seven().resize((28, 28))
    ready.save("ready.png")
    ImageOps.invert(ready).save("inverted.png")
    seven().save("large.png")
    np.testing.assert_array_equal(seen("ready.png"), ready)
    np.testing.assert_array_equal(seen("large.png", prepare="resize"), ready)
    for path in "inverted.png", "large.png":
        with pytest.raises(mlp_eval.MissingFacts, match=f"--prepare.*{path}"):
            seen(path)


@pytest.mark.parametrize(
    "image",
    [
        Image.new("L", (28, 28)),
        Image.new("RGB", (90, 90), "white"),
        Image.new("RGBA", (9, 9)),
        seven(250, 255),
    ],
)
def test_a_blank_image_is_an_error(image):
    image.save("blank.png")
    with pytest.raises(mlp_eval.FileError, match=r"blank\.png: the image is blank"):
        seen("blank.png", prepare="digit")


def write_folders(names, shape=(8, 8)):
    pixels = np.random.default_rng(0).integers(0, 100, (len(names), *shape)).astype(np.uint8)
    for name, picture in zip(names, pixels, strict=True):
        Path("set", name).mkdir(parents=True)
        Image.fromarray(picture).save(Path("set", name, "a.png"))
        Path("set", name, ".DS_Store").touch()
    return pixels


@pytest.mark.parametrize("classes", [[0, 1, 9], list(range(12))])
def test_folders_are_mapped_by_name(classes):
    layers, pixels = random_layers(64, 12), write_folders(list(map(str, classes)))
    expected = np.zeros((12, 12))
    expected[classes, logits(layers, pixels / 255).argmax(axis=1)] = 1
    np.testing.assert_array_equal(
        mlp_eval.evaluate(saved_model(layers, scale="unit"), "set").confusion_matrix, expected
    )


def test_folders_with_words_need_class_names(cli):
    write_folders(["cat", "dog"])
    saved_model(random_layers(64, 3), scale="unit")
    command = "evaluate --weights net.json --data set --format json"
    cli(command).fails(2, "--class-names")
    assert [each["support"] for each in cli(command, "--class-names dog,owl,cat").json["classes"]] == [
        1,
        0,
        1,
    ]
    Path("set/dog/b.png").write_text("not a picture")
    cli(command, "--class-names dog,owl,cat").fails(1, "b.png")


@pytest.mark.parametrize(("shape", "axes"), [((4, 5, 3), (0, 1, 2, 3)), ((3, 4, 5), (0, 3, 1, 2))])
def test_colour_images_need_their_layout(shape, axes):
    layers, pixels = random_layers(60, 2), write_folders(["0"], (4, 5, 3))
    model = saved_model(layers, scale="unit")
    with pytest.raises(mlp_eval.MissingFacts, match="--image-shape"):
        mlp_eval.predict(model, "set")
    found = mlp_eval.predict(model, mlp_eval.load_data("set", image_shape=shape)).probabilities
    np.testing.assert_allclose(found, probabilities(layers, pixels.transpose(axes) / 255), atol=1e-6)


def test_predict_shows_what_the_network_saw(cli):
    saved_model(random_layers(784, 10), scale="unit")
    seven().save("a.png")
    seven(0, 255).save("b.png")
    command = "predict a.png b.png --weights net.json --prepare digit --show"
    text = cli(command).out
    assert text.count("\n|") == 2 * 28
    assert "@@" in text
    assert [row["source"] for row in cli(command, "--format json").json] == ["a.png", "b.png"]
