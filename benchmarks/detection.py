"""Compare the accuracy and CPU time of the libraries that detect encodings and CSV dialects.

The files are generated from a seed. A library that is not installed is skipped.
"""

import csv
import io
import random
import subprocess
import sys
import time
from collections import Counter
from importlib.util import find_spec

from bench.data.io.dialect import read_sample, sniff_dialect
from bench.data.io.encoding import detect_encoding
from benchmarks.support.markdown import print_header, print_row

WORDS_BY_ENCODING = {
    "cp1252": [
        "grün Straße Müller größer Köln Gebühr für Änderung",
        "café crème élevé fenêtre garçon Orléans reçu très",
        "año España señal Málaga envío número ¿qué devolución",
        "5€ 20°C m² ±3 “late” £40 µg ½",
    ],
    "cp1250": ["żółty Łódź płatność zwrot błąd książka średni więcej"],
    "cp1251": ["заказ доставка оплата Москва возврат ошибка средний красный"],
    "cp1253": ["παραγγελία παράδοση πληρωμή Αθήνα επιστροφή σφάλμα κόκκινο μεσαίο"],
    "cp1254": ["sipariş ödeme İstanbul beyaz değişim müşteri gümüş küçük"],
    "cp1255": ["הזמנה משלוח תשלום ירושלים החזר שגיאה אדום בינוני"],
    "cp1256": ["طلب توصيل الدفع القاهرة استرجاع خطأ أحمر متوسط"],
    "cp932": ["注文 配送 支払い 東京 返品 エラー 赤い ふつう"],
    "gb18030": ["订单 配送 付款 北京 退货 错误 红色 中等"],
    "cp950": ["訂單 配送 付款 臺北 退貨 錯誤 紅色 中等"],
    "cp949": ["주문 배송 결제 서울 반품 오류 빨강 보통"],
}
PLAIN_WORDS = ["parcel", "late", "help", "order", "the", "is", "my", "again"]
PUNCTUATION = [", ", "; ", " | ", ' "x" ', "\n", "'s ", " 'tis' ", ' 5" ', "\\", "\t", ",\n"]
LAYOUTS = ["RFC 4180", "one column", "; tab |", "titles", "no header", "backslash", "unquoted TSV"]


def generate_encoded_files():
    """Yield a group, the text and its bytes: 50 rows with 1, 3 or 8 distinct non-ASCII words."""
    rng = random.Random(0)
    for code_page, vocabularies in WORDS_BY_ENCODING.items():
        for vocabulary in vocabularies:
            for word_count in (1, 1, 1, 3, 3, 3, 8, 8):
                words = rng.sample(vocabulary.split(), word_count) + PLAIN_WORDS[:2]
                rows = [f"{rng.random():.2f},{words[index % len(words)]},a" for index in range(50)]
                text = "\n".join(["size,word,label", *rows, ""])
                group = "Western" if code_page == "cp1252" else "other code pages"
                yield group, text, text.encode(code_page)
                yield "Unicode", text, text.encode(rng.choice(["utf-8", "utf-8", "utf-16"]))


def generate_dialect_files(file_count=700):
    """Yield a layout, the text and its rows."""
    rng = random.Random(0)

    def generate_text(punctuation_rate, punctuation=PUNCTUATION):
        words = " ".join(rng.choices(PLAIN_WORDS, k=rng.randint(1, 6)))
        is_punctuated = rng.random() < punctuation_rate
        return words + rng.choice(punctuation) + "end" if is_punctuated else words

    for index in range(file_count):
        layout = LAYOUTS[index % len(LAYOUTS)]
        separator = {"RFC 4180": ",", "one column": ",", "unquoted TSV": "\t"}.get(layout)
        separator = separator or rng.choice(";\t|" if layout == "; tab |" else ",;\t|")
        decimal_mark = "." if separator == "," else rng.choice(".,")
        punctuation = [' "x', '" ', ", "] if layout == "unquoted TSV" else PUNCTUATION
        kinds = rng.choices(range(6), k=1 if layout == "one column" else rng.randint(2, 6))
        rows = [] if layout == "no header" else [[f"c{j}" for j in range(len(kinds))]]
        for _ in range(rng.choice([3, 30, 100])):
            values = [str(rng.randrange(99)), f"{rng.random():.2f}".replace(".", decimal_mark), "a"]
            values += [generate_text(rate, punctuation) for rate in (0.02, 0.3, 1)]
            rows.append([values[kind] for kind in kinds])
        if layout == "titles":
            rows = [*rng.choice([[["Report"], []], [["Exported", "May"]], [["# a, b"]]]), *rows]
        if layout == "unquoted TSV":
            rows[2][0], rows[3][0] = '"Great film', 'so bad" he said'
            yield layout, "".join("\t".join(row) + "\n" for row in rows), rows
            continue
        options = {"quoting": rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_MINIMAL, csv.QUOTE_ALL])}
        if layout == "backslash":
            rows[2][0] = 'a 5" disk'
            options = {"quoting": csv.QUOTE_ALL, "doublequote": False, "escapechar": "\\"}
        output = io.StringIO()
        csv.writer(output, delimiter=separator, lineterminator="\n", **options).writerows(rows)
        yield layout, output.getvalue(), rows


def decode_with_chardet(data):
    return data.decode(detect_encoding(io.BytesIO(data)))


def decode_with_all_chardet_encodings(data):
    import chardet

    return data.decode(chardet.detect(data)["encoding"])


def decode_with_charset_normalizer(data):
    import charset_normalizer

    return str(charset_normalizer.from_bytes(data).best())


def decode_with_cchardet(data):
    import cchardet

    return data.decode(cchardet.detect(data)["encoding"])


def parse_text(text, separator, quote, escape):
    quoting = csv.QUOTE_MINIMAL if quote else csv.QUOTE_NONE
    options = {"quotechar": quote or None, "escapechar": escape or None, "quoting": quoting}
    return list(csv.reader(io.StringIO(text), delimiter=separator or ",", **options))


def parse_with_duckdb(text):
    dialect = sniff_dialect(read_sample(io.StringIO(text)), None)
    return parse_text(text, dialect.separator, dialect.quote, dialect.escape)


def parse_with_clevercsv(text):
    import clevercsv

    dialect = clevercsv.Detector().detect(text, delimiters=list(",;\t|"))
    if dialect is None:
        return None
    return parse_text(text, dialect.delimiter, dialect.quotechar or '"', dialect.escapechar)


def parse_with_sniffer(text):
    dialect = csv.Sniffer().sniff(text, ",;\t|")
    return parse_text(text, dialect.delimiter, dialect.quotechar, dialect.escapechar)


def measure_import_ms(module):
    script = (
        f"import time; t = time.process_time(); import {module}; print(time.process_time() - t)"
    )
    return 1000 * float(subprocess.check_output([sys.executable, "-c", script]))


def compare_libraries(cases, libraries):
    """Print a table of the files that each library reads exactly, from (group, input, expected)."""
    totals = Counter(group for group, _, _ in cases)
    titles = (f"{group}, of {total}" for group, total in totals.items())
    print()
    print_header("library", *titles, "CPU ms a file", "import, CPU ms")
    for name, module, read in libraries:
        if not find_spec(module):
            continue
        read(cases[0][1])  # imports the library
        correct_counts, start = Counter(), time.process_time()
        for group, source, expected in cases:
            try:
                correct_counts[group] += read(source) == expected
            except ValueError, TypeError, LookupError, AttributeError, csv.Error:  # no result
                continue
        file_ms = 1000 * (time.process_time() - start) / len(cases)
        counts = (correct_counts[group] for group in totals)
        print_row(name, *counts, f"{file_ms:.1f}", f"{measure_import_ms(module):.0f}")


def main():
    compare_libraries(
        [(group, data, text) for group, text, data in generate_encoded_files()],
        [
            ("chardet, as used", "chardet", decode_with_chardet),
            ("chardet, all encodings", "chardet", decode_with_all_chardet_encodings),
            ("charset-normalizer", "charset_normalizer", decode_with_charset_normalizer),
            ("cchardet", "cchardet", decode_with_cchardet),
        ],
    )
    compare_libraries(
        list(generate_dialect_files()),
        [
            ("DuckDB, as used", "duckdb", parse_with_duckdb),
            ("CleverCSV", "clevercsv", parse_with_clevercsv),
            ("`csv.Sniffer`", "csv", parse_with_sniffer),
        ],
    )


if __name__ == "__main__":
    main()
