"""Texts that start a pattern again and again, and never let it finish."""

_BEGIN, _END = (f"-----{edge} PRIVATE KEY-----" for edge in ("BEGIN", "END"))

# What comes before a ¦ is written once, and the rest is repeated.
TEXTS = (
    *("a", "A1", "a1-", " ", "\n", '"', "\\", "key", "key=", "token=", "password", "password="),
    *("password=a(", "password=$(", "key='", 'key="\\', "key=a&", "key:", "key:\n", "token "),
    *("key>", "key {", "password is ", "password for a ", "password=[masked]", "key=a.", "key=<"),
    *("password=¦a.", "password=¦A1", "password=¦a(", "password=¦/a", 'password="¦a ', "key:¦ "),
    *('password="¦password ', "password=¦A_", "password=¦{", "password=¦!", "password=¦your_"),
    *("eyJ0aaaaaaaaaaaaaaaa-", "sk-A1", "sk-", "glpat-00", "ghp_¦0.", "AB_", "M00-", "$1$00"),
    *("://", "://a:", "://¦a:", "@tcp(:", ":5432:", "authorization:", "bearer ", "cookie: a="),
    *("cookie: ¦=", "login ", "login(", "echo ", "echo a|", "curl -u ", "mysql -p", " -p"),
    *("<private>", "</private>", "<pri", _BEGIN, _END, _BEGIN + "¦a", _BEGIN + "¦\na"),
    *("key: |\n", "key:\n- ", "key:\n¦- key:\n", "key: |\n¦ a\n", "key:\n¦- \n", ":¦ ", "a: |"),
    *("kind: Secret\n¦data:\n", "kind: Secret\n---\n", "kind: Secret\n¦ ", "Private-Lines: 1\n"),
    *("|key|\n|-|\n", "|key|\n|-|\n¦|", "|\n|-", 'key=["¦Qz7Xw2Kp9Vb4Nm8R","', "パスワード"),
    *("a,key\n", "a,key\n¦,", 'a,key\n¦"', "a,key\n¦ ", "a  key\n-\n", "key,", "a,key\n¦-\n"),
    *("a as key ", "key a:", "key=${a:-", "://a:b@", "sqlplus a/", "seed: abc ", "seed: ¦abc "),
)


def repeated(text: str, length: int) -> str:
    start, _, unit = text.rpartition("¦")
    return start + unit * (length // len(unit))
