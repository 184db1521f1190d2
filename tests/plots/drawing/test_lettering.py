import warnings

import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib import font_manager

import xrmcmc
from tests.plots.drawn import rendered_texts
from tests.simulate import ar1, run_of
from xrmcmc.plots.drawing import lettering

WORD = "\U00017000\U00017001"  # Tangut, which a system seldom has a font for.


@pytest.fixture
def new_font(tmp_path, monkeypatch):
    """A font with those two letters, installed after Matplotlib made its list, beside a damaged file."""
    pen = TTGlyphPen(None)
    pen.moveTo((0, 0)), pen.lineTo((500, 700)), pen.lineTo((900, 0)), pen.closePath()
    glyphs = dict.fromkeys([".notdef", "letter"], pen.glyph())
    font = FontBuilder(1000)
    font.setupGlyphOrder(list(glyphs))
    font.setupCharacterMap(dict.fromkeys(map(ord, WORD), "letter"))
    font.setupGlyf(glyphs)
    font.setupHorizontalMetrics(dict.fromkeys(glyphs, (1000, 0)))
    font.setupHorizontalHeader(ascent=800, descent=-200)
    font.setupNameTable({"familyName": "Two Letters", "styleName": "Regular"})
    font.setupOS2(), font.setupPost(), font.save(tmp_path / "two.ttf")
    (tmp_path / "damaged.ttf").write_text("no font")
    monkeypatch.setattr(font_manager, "findSystemFonts", lambda: list(map(str, tmp_path.iterdir())))
    monkeypatch.setattr(font_manager.fontManager, "ttflist", list(font_manager.fontManager.ttflist))
    caches = lettering._add_new_fonts, lettering._font_with
    [each.cache_clear() for each in caches]
    yield
    [each.cache_clear() for each in caches]


def test_titles_ticks_legends_and_captions_find_a_font_with_their_letters(new_font):
    run = run_of(**{WORD: ar1(0, (2, 50)), "τ": ar1(1, (2, 50))})
    plot = xrmcmc.combine({WORD: run.assign(log_weight__=run["τ"]), "b": run}).mcmc.plot
    with warnings.catch_warnings(action="error"):  # Matplotlib warns of each letter that it cannot draw.
        for figure in (plot.forest(), plot.pair()):
            assert sum(WORD in text for text, _ in rendered_texts(figure)) >= 3


def test_text_that_the_usual_font_covers_keeps_it():
    assert "fontfamily" not in lettering.lettering("τ[Zürich, Москва]")
