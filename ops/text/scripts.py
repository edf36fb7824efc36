"""The writing system that a character belongs to. RE2's Unicode tables say which that is."""

from __future__ import annotations

import contextlib
import functools
import importlib
from typing import Any

import numpy as np

from ..core.base import Array, Namespace, Shape, register_op
from ..core.sparse_components import OnStrings

# Unicode's names, in the order of ICU's script codes. A dash is a code that no character has.
_NAMES = """
Common Inherited Arabic Armenian Bengali Bopomofo Cherokee Coptic Cyrillic Deseret Devanagari
Ethiopic Georgian Gothic Greek Gujarati Gurmukhi Han Hangul Hebrew Hiragana Kannada Katakana Khmer
Lao Latin Malayalam Mongolian Myanmar Ogham Old_Italic Oriya Runic Sinhala Syriac Tamil Telugu
Thaana Thai Tibetan Canadian_Aboriginal Yi Tagalog Hanunoo Buhid Tagbanwa Braille Cypriot Limbu
Linear_B Osmanya Shavian Tai_Le Ugaritic - Buginese Glagolitic Kharoshthi Syloti_Nagri New_Tai_Lue
Tifinagh Old_Persian Balinese Batak - Brahmi Cham - - - - Egyptian_Hieroglyphs - - - Pahawh_Hmong
Old_Hungarian - Javanese Kayah_Li - - Lepcha Linear_A Mandaic - Meroitic_Hieroglyphs Nko Old_Turkic
Old_Permic Phags_Pa Phoenician Miao - - - - - - Vai - Cuneiform - - Carian - Tai_Tham Lycian Lydian
Ol_Chiki Rejang Saurashtra SignWriting Sundanese - Meetei_Mayek Imperial_Aramaic Avestan Chakma -
Kaithi Manichaean Inscriptional_Pahlavi Psalter_Pahlavi - Inscriptional_Parthian Samaritan Tai_Viet
- - Bamum Lisu - Old_South_Arabian Bassa_Vah Duployan Elbasan Grantha - - Mende_Kikakui
Meroitic_Cursive Old_North_Arabian Nabataean Palmyrene Khudawadi Warang_Citi - - Mro Nushu Sharada
Sora_Sompeng Takri Tangut - Anatolian_Hieroglyphs Khojki Tirhuta Caucasian_Albanian Mahajani Ahom
Hatran Modi Multani Pau_Cin_Hau Siddham Adlam Bhaiksuki Marchen Newa Osage - - - Masaram_Gondi
Soyombo Zanabazar_Square Dogra Gunjala_Gondi Makasar Medefaidrin Hanifi_Rohingya Sogdian Old_Sogdian
Elymaic Nyiakeng_Puachue_Hmong Nandinagari Wancho Chorasmian Dives_Akuru Khitan_Small_Script Yezidi
Cypro_Minoan Old_Uyghur Tangsa Toto Vithkuqi Kawi Nag_Mundari - Garay Gurung_Khema Kirat_Rai Ol_Onal
Sunuwar Todhri Tulu_Tigalari
"""
_INVALID, _UNKNOWN = -1, 103


@functools.cache
def _matcher() -> tuple[Any, list[int]]:
    """A set of patterns, one for each script, and their codes."""
    re2 = importlib.import_module("re2")
    options = re2.Options()
    options.log_errors = False
    patterns, codes = re2.Set.FullMatchSet(options), []
    for code, name in enumerate(_NAMES.split()):
        with contextlib.suppress(re2.error):  # A dash, or a script newer than this RE2.
            patterns.Add(rf"\p{{{name}}}")
            codes.append(code)
    patterns.Compile()
    return patterns, codes


@functools.lru_cache(maxsize=2**16)
def _script_of(code_point: int) -> int:
    if not 0 <= code_point < 0x110000:
        return _INVALID
    patterns, codes = _matcher()
    found = patterns.Match(chr(code_point).encode(errors="surrogatepass"))
    return codes[found[0]] if found else _UNKNOWN


@register_op(inputs={"input": "int32"}, outputs={"output": "int32"})
class UnicodeScript(OnStrings):
    """ICU's code for the script of each code point."""

    def shape(self, code_points: Shape) -> Shape:
        return code_points

    def kernel(self, xp: Namespace, code_points: Array) -> Array:
        distinct, places = np.unique(code_points.ravel(), return_inverse=True)
        scripts = np.fromiter(map(_script_of, distinct.tolist()), np.int32)
        return scripts[places].reshape(code_points.shape)
