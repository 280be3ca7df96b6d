"""When data count as pixels, and in which range."""

from pathlib import Path

import numpy as np
import pytest
from helpers import probabilities, random_layers, saved_model
from PIL import Image, ImageDraw

import mlp_eval

LAYERS = random_layers(64, 8, 3)
PIXELS = np.random.default_rng(0).integers(0, 256, (300, 64)).astype(np.uint8)


def assert_sees(model, features, seen, layers=LAYERS, **options):
    np.save("x.npy", features)
    found = mlp_eval.predict(model, mlp_eval.load_data("x.npy", **options)).probabilities
    np.testing.assert_allclose(found, probabilities(layers, seen), atol=1e-5)


def test_floats_in_neither_range_ask():
    features = PIXELS / 255
    features[0, 0] = -0.001
    model = saved_model(LAYERS, scale="unit")
    with pytest.raises(mlp_eval.MissingFacts, match="--pixel-range"):
        mlp_eval.predict(model, features)
    assert_sees(model, features, features, pixel_range=1)
    with pytest.raises(mlp_eval.MissingFacts, match="expects pixels"):
        mlp_eval.predict(model, PIXELS / 90)


@pytest.mark.parametrize("top", [1, 255])
def test_blank_rows_at_the_start_settle_no_range(top):
    features = np.vstack([np.zeros((3000, 64)), PIXELS > 127]).astype(np.uint8)
    assert_sees(saved_model(LAYERS, scale="unit"), features * np.uint8(top), features)


def test_a_scaling_for_pixels_makes_rows_of_any_width_pixels():
    layers, features = random_layers(50, 3), PIXELS[:, :50] / 255
    assert_sees(saved_model(layers, scale="unit"), features, features, layers)


def test_a_square_number_of_columns_makes_no_picture():
    flags = PIXELS % 2
    assert_sees(saved_model(LAYERS), flags, flags)
    assert_sees(saved_model(LAYERS, scale="/10"), flags, flags / 10)


def test_flat_rows_with_the_shades_of_pixels_ask():
    with pytest.raises(mlp_eval.MissingFacts, match="look like pixels"):
        mlp_eval.predict(saved_model(LAYERS), PIXELS / 255)


def test_a_plain_division_converts_only_stated_pixels():
    model = saved_model(LAYERS, scale="/256")
    with pytest.raises(mlp_eval.MissingFacts, match="--pixel-range"):
        mlp_eval.predict(model, PIXELS / 255)
    assert_sees(model, PIXELS / 255, PIXELS / 256, pixel_range=1)
    assert_sees(model, PIXELS / 255, PIXELS / 255 / 256, pixel_range=255)


def colour_models():
    """One network with its channels last, and the same with them first."""
    ((weights, bias),) = random_layers(192, 2)
    moved = weights.reshape(8, 8, 3, 2).transpose(2, 0, 1, 3).reshape(192, 2)
    last = saved_model([(weights, bias)], scale="unit")._replace(input_shape=(8, 8, 3))
    return last, saved_model([(moved, bias)], scale="unit")._replace(input_shape=(3, 8, 8))


def test_each_model_gets_images_in_its_own_layout():
    for at, picture in enumerate(PIXELS[:60].reshape(20, 8, 8, 3) // 2):
        Path(f"images/{at % 2}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(picture).save(f"images/{at % 2}/{at}.png")
    result = mlp_eval.compare(*colour_models(), "images")
    assert result.a.log_loss == pytest.approx(result.b.log_loss, abs=1e-6)


def test_an_array_with_its_channels_elsewhere_is_refused():
    with pytest.raises(mlp_eval.FileError, match=r"\(8, 8, 3\), but the model takes \(3, 8, 8\)"):
        mlp_eval.predict(colour_models()[1], PIXELS.reshape(-1, 8, 8, 3))


def brightness(path, **options):
    """Of the 8 by 8 picture that a model gets: the sum of its pixels, and of those in its first column."""
    first_column = np.arange(64) % 8 == 1
    model = saved_model(
        [(np.column_stack([np.zeros(64), np.ones(64), first_column]), np.zeros(3))], scale="/2550"
    )
    (found,) = np.log(
        mlp_eval.predict(model, mlp_eval.load_data(path, pixel_range=255, **options)).probabilities
    )
    return ((found[1:] - found[0]) * 2550).round().tolist()


def test_a_stated_preparation_is_applied_to_images_that_fit_already():
    picture = np.zeros((8, 8), np.uint8)
    picture[1:7, 1] = 255
    Image.fromarray(picture).save("stroke.png")
    assert brightness("stroke.png") == [1530, 1530]
    assert brightness("stroke.png", prepare="digit") == [1530, 0]


def test_a_dark_sixteen_bit_image_stays_dark():
    picture = np.zeros((8, 8), np.uint16)
    picture[3, 3] = 250
    Image.fromarray(picture).save("dark.png")
    assert brightness("dark.png") == [1, 0]


def test_a_number_of_several_digits_is_no_digit():
    image = Image.new("L", (300, 120), 255)
    for left in 30, 120, 210:
        ImageDraw.Draw(image).ellipse([left, 20, left + 55, 100], outline=0, width=8)
    image.save("number.png")
    with pytest.raises(mlp_eval.FileError, match="3 marks side by side"):
        brightness("number.png", prepare="digit")
    ImageDraw.Draw(image).line([20, 100, 280, 100], fill=0, width=8)  # which joins them
    image.save("number.png")
    with pytest.raises(mlp_eval.FileError, match="too wide"):
        brightness("number.png", prepare="digit")


def test_shaped_rows_need_not_be_pixels_for_a_plain_division():
    readings = PIXELS.reshape(-1, 16, 4) * 16.0
    assert_sees(saved_model(LAYERS, scale="/4095"), readings, readings / 4095)
    with pytest.raises(mlp_eval.UsageError, match="square"):
        assert_sees(saved_model(LAYERS, scale="/4095"), readings, readings, transpose_images=True)


def test_image_files_are_not_divided_as_if_they_were_deep():
    Image.fromarray(PIXELS[0].reshape(8, 8) * np.uint16(16)).save("deep.png")
    with pytest.raises(mlp_eval.UsageError, match="whatever their depth"):
        mlp_eval.predict(saved_model(LAYERS, scale="/4095"), "deep.png")
