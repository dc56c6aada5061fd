"""Short texts that every check includes, whatever the corpus: prose, digits, code and odd whitespace."""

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

PROBES = (*PROSE, *DIGITS, *CODE, *ODD)
