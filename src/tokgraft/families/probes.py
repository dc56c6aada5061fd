"""Short texts that every check includes, whatever the corpus: prose, digits, code and odd whitespace."""

from collections.abc import Iterable

PROSE = (
    "In 2020 we paid 15%.",
    "The committee met on Tuesday and, after a long debate, agreed to postpone the vote.",
    "She didn't think the river would freeze before December, but it did.",
    "International trade grew more slowly than expected (about 2.4% a year).",
    'He said, "Bring an umbrella; it\'s going to rain."',
    "Le musée ouvre à neuf heures et ferme très tôt en hiver.",
    "Die Straßenbahn fährt alle zwölf Minuten zum Hauptbahnhof.",
    "Поезд отправляется с третьей платформы.",
    "明日の会議は午後三時からです。",
    "오늘은 날씨가 좋아서 산책을 했다.",
    "你好，世界？",
)
DIGITS = ("3.14159 + 2,718 = 2721.14159", "2024-02-29T23:59:60Z", "0x1F 1e-9 007 1000000", "v1.2.3 192.0.2.1:8080")
CODE = (
    "def mean(values):\n    return sum(values) / len(values)\n",
    'for (int i = 0; i < n; ++i) {\n\tprintf("%d\\n", i);\n}',
    "SELECT name, COUNT(*) FROM users WHERE age >= 18 GROUP BY name;",
    '<a href="https://example.com/a?b=c">link</a>',
)
ODD = ("  体温 37.5℃\n\t🙂", "a  b   c ", "a|b\t▅☯\U00020000", "<0x41>", "\n\n", "e\u0301 \u00a0 \u200d")
SPACING = (
    "if x:\n    y\n\t\tz \r\n" + " " * 37 + "w\n\n\n",
    " a",
    "a\t\t\tb \t c\u3000d\u2003e",
    *(" " * length for length in range(1, 4)),
)
MARKS = (
    "नमस्ते दुनिया, हिन्दी",
    "ที่นี่ தமிழ்",
    "نمی\u200cشود مُحَمَّد",
    "ශ්\u200dරී 👩\u200d🔬",
    "Vie\u0323\u0302t \u1112\u1161\u11ab ｶﾞｽ ﬁ",
)

PROBES = (*PROSE, *DIGITS, *CODE, *ODD, *SPACING, *MARKS)


def around(tokens: Iterable[str]) -> list[str]:
    """Each token between other text, with spaces and without."""
    return [f"a{token}b {token} c" for token in tokens]
