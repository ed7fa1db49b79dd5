"""Text and CSV recordings, as programs, people and spreadsheets save them."""

import io
import itertools
import random
from decimal import ROUND_HALF_UP, Decimal

import numpy as np
import pytest

from support.event_file import download_events, upload_and_read


def make_events(count, seed=0):
    """Tuples of x, y, t in microseconds and p."""
    rng = random.Random(seed)
    times = itertools.accumulate(rng.randrange(1, 900) for _ in range(count))
    return [(rng.randrange(1280), rng.randrange(720), t, rng.randrange(2)) for t in times]


EVENTS = make_events(40)


def rows(template, events=EVENTS, end="\n"):
    """A line for each event; s is the time in seconds, b and sign spell the polarity, i counts."""
    return "".join(
        template.format(x=x, y=y, t=t, p=p, i=i, b=bool(p), sign=2 * p - 1, s=Decimal(t).scaleb(-6))
        + end
        for i, (x, y, t, p) in enumerate(events)
    )


def savetxt(table):
    text = io.StringIO()
    np.savetxt(text, table)
    return text.getvalue()


def as_bytes(text):
    return text if isinstance(text, bytes) else text.encode()


@pytest.fixture
def read(server):
    """Uploads text, and returns the stored events and the recording."""

    def upload(text, **query):
        recording, events = upload_and_read(server, as_bytes(text), **query)
        assert recording["format"] == "text"
        return events[["x", "y", "t", "p"]].tolist(), recording

    return upload


CSV = rows("{s},{x},{y},{p}")
SPELLINGS = {
    "t x y p": rows("{s} {x} {y} {p}"),
    "x,y,p,t": rows("{x},{y},{p},{t}"),
    "x y t p": rows("{x} {y} {t} {p}"),
    "y named first": "Y,X,Timestamp,POL\n" + rows("{y},{x},{t},{p}"),
    "quoted names": '"xs","ys","ts","ps"\n' + rows('"{x}","{y}","{t}","{p}"'),
    "unit in the name": "t [ns]\ty (px)\tx (px)\tpolarity\n" + rows("{t}000\t{y}\t{x}\t{p}"),
    "unit after a space": "time (ns) y x p\n" + rows("{t}000 {y} {x} {p}"),
    "unit joined to the name": "timestampNs,x,y,p\n" + rows("{t}000,{x},{y},{p}"),
    "micro sign": "t/µs,x,y,p\n" + rows("{t}.25,{x},{y},{p}"),
    "row of units": "t,x,y,p\nns,px,px,0/1\n" + rows("{t}000,{x},{y},{p}"),
    "unit in a comment": "# time unit: ns\n" + rows("{t}000,{x},{y},{p}"),
    "duration in a comment": "# time: 10 ms\n" + rows("{t},{x},{y},{p}"),
    "names in a comment": "# columns: t, y, x, p\n" + rows("{s} {y} {x} {p}"),
    "some names unknown": "Zeit,y,x,Vorzeichen\n" + rows("{s},{y},{x},{p}"),
    "pandas index": ",t,x,y,p\n" + rows("{i},{t},{x},{y},{p}"),
    "pandas without names": ",0,1,2,3\n" + rows("{i},{t},{x},{y},{p}"),
    "index without a header": rows("{i},{x},{y},{t},{p}"),
    "R row names": '"t" "x" "y" "p"\n' + rows('"{i}" {t} {x} {y} {p}'),
    "other columns": "t,x_flow,x,y,p,note\n" + rows('{s},0.5,{x},{y},{p},"a, b"'),
    "title": "Run 7 of 2024,,,\n,,,\nt,x,y,p\n" + CSV,
    "comments": "# a\n% b\n" + rows("{s} {x} {y} {p} # c\n// d"),
    "empty rows": "\n" + rows("{s},{x},{y},{p}\n\n  \n,,,"),
    "sep line": "sep=;\n" + rows("{t};{x};{y};{p};"),
    "decimal commas": rows("{s};{x};{y};{p}").replace(".", ","),
    "quoted decimal commas": rows('"{s}",{x},{y},{p}').replace(".", ","),
    "aligned": rows("{s:12} {x:5} {y:5} {p:2} "),
    "spaces after commas": rows("{s}, {x}, {y}, {p}"),
    "tuples": rows("({x}, {y}, {t}, {b})"),
    "one quoted cell": rows('"{s},{x},{y},{p}"'),
    "BOM and CRLF": "\ufefft,x,y,p\r\n" + CSV.replace("\n", "\r\n"),
    "CR": CSV.replace("\n", "\r"),
    "no last line end": CSV.rstrip(),
    "UTF-16 LE": ("\ufeff" + CSV).encode("utf-16-le"),
    "UTF-16 BE": ("\ufeff" + CSV).encode("utf-16-be"),
    "exponents": rows("{s:E},{x},{y},{p}"),
    "points everywhere": rows("{t}.0,{x}.0,{y}.0,{p}.0"),
    "savetxt in microseconds": savetxt(EVENTS),
    "savetxt in seconds": savetxt([(t / 1e6, x, y, p) for x, y, t, p in EVENTS]),
    "signs": rows("{s} {x} {y} {sign:+}"),
    "minus one": rows("{s} {x} {y} {sign}"),
    "booleans": rows("{s},{x},{y},{b}").upper(),
    "thousands beside a fraction": rows('{s},"{x:,}",{y},{p}'),
    "thousands spaces": rows("{t:_};{x};{y};{p}").replace("_", "\u00a0"),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_every_spelling_gives_the_same_events(read, name):
    assert read(SPELLINGS[name])[0] == EVENTS


@pytest.mark.parametrize(
    "order", ["".join(o) for o in itertools.permutations("xytp") if o.index("x") < o.index("y")]
)
def test_the_values_settle_any_order(read, order):
    assert read(rows(" ".join(f"{{{role}}}" for role in order)))[0] == EVENTS


@pytest.mark.parametrize(
    ("end", "encoding"), [("\n", "utf-8"), ("\r\n", "utf-8"), ("\r", "utf-8"), ("\r\n", "utf-16")]
)
def test_long_files_keep_their_events_and_line_numbers(server, read, end, encoding):
    events = make_events(40000)
    text = rows("{s},{x},{y},{sign}", events, end)
    assert read(text.encode(encoding))[0] == events
    problem = server.upload((text + "99,1,one,1" + end).encode(encoding), 422)
    assert "line 40001" in problem["detail"]


@pytest.mark.parametrize("quote", ["", '"'])
def test_seconds_are_rounded_from_their_digits(read, quote):
    rng = random.Random(1)
    times = ["0.001833", "0.0000005", "0.00000049999999999999", "1589163147.368868"]
    times += ["1589163147.368869", "1589163147.9999995"]
    times += [
        f"{rng.randrange(10**n)}.{rng.randrange(10**k):0{k}}"
        for n in range(11)
        for k in range(1, 24)
    ]
    times += [f"{float(t) / 10**6:.{rng.randrange(1, 21)}e}" for t in times]
    times += [f"{float(t):.18e}" for t in times]
    times.sort(key=Decimal)
    events, _ = read("".join(f"{quote}{t}{quote} 1 2 1\n" for t in times))
    assert [t for _, _, t, _ in events] == [
        int(Decimal(t).scaleb(6).to_integral_value(ROUND_HALF_UP)) for t in times
    ]


@pytest.mark.parametrize(
    ("text", "query", "events"),
    [
        ("0 1 1 1", {}, [(1, 1, 0, 1)]),
        ("0 5 7 1\n", {}, [(5, 7, 0, 1)]),
        ("1000 10 20 0\n", {}, [(10, 20, 1000, 0)]),
        ("10 20 1000 0\n", {}, [(10, 20, 1000, 0)]),
        ("10,20,1,1000\n", {}, [(10, 20, 1000, 1)]),
        ("0 0 0 1\n100 0 0 1\n", {}, [(0, 0, 0, 1), (0, 0, 100, 1)]),
        ("1 2 100 1\n3 4 200 0\n", {}, [(1, 2, 100, 1), (3, 4, 200, 0)]),
        ("0 0 0 1\n1 1 250 0\n", {}, [(0, 0, 0, 1), (1, 1, 250, 0)]),
        ("1000 1 1 1\n990 2 2 0\n", {}, [(2, 2, 990, 0), (1, 1, 1000, 1)]),
        ("1 3 4 1\n1.5 2 2 0\n", {}, [(3, 4, 1000000, 1), (2, 2, 1500000, 0)]),
        ("1.0 3 4 1\n2.0 2 2 0\n", {}, [(3, 4, 1000000, 1), (2, 2, 2000000, 0)]),
        ("t,x,y,p\n-0.25,1,2,1\n", {}, [(1, 2, -250000, 1)]),
        ("10 20 30 1\n", {"columns": "yxtp"}, [(20, 10, 30, 1)]),
        ("9 10 20 30 1\n", {"columns": "_,t_ms,x,y,p"}, [(20, 30, 10000, 1)]),
        ("t_s,x,y,p\n5,1,2,1\n", {"time_unit": "ms"}, [(1, 2, 5000, 1)]),
        ("1589163147368868500 1 2 1\n", {"time_unit": "ns"}, [(1, 2, 1589163147368869, 1)]),
        ("1,447;1;2;1\n", {"time_unit": "us"}, [(1, 2, 1447, 1)]),
        ("1,447;1;2;1\n", {"time_unit": "s"}, [(1, 2, 1447000, 1)]),
        ("1.234.567;1;2;1\n", {}, [(1, 2, 1234567, 1)]),
        ("999999999 1 2 1\n1e+09 1 2 1\n", {}, [(1, 2, 999999999, 1), (1, 2, 10**9, 1)]),
    ],
)
def test_tiny_files(read, text, query, events):
    assert read(text, **query)[0] == events


@pytest.mark.parametrize(
    "text",
    [
        "1132 238 1 1\n",
        "299 34 54 1\n",
        "41 28 411 0\n",
        "29 61 55 1\n29 345 238 0\n",
        "979 69 24 0\n1172 367 24 1\n",
        "48 17 0 0\n141 10 5 1\n176 40 5 0\n",
    ],
)
def test_tiny_files_with_two_believable_orders_are_refused(server, text):
    problem = server.upload(text.encode(), 422)
    assert problem["code"] == "ambiguous_file"
    assert "columns=" in problem["detail"]


@pytest.mark.parametrize("template", ["{t} {x} {y} {p}", "{x},{y},{p},{t}", "{x} {y} {t} {p}"])
@pytest.mark.parametrize(
    "events",
    [
        [(10, 20, 100, 1), (11, 21, 200, 0), (12, 22, 300, 1)],
        [(215, 102, 1003, 0), (17, 131, 1250, 1), (140, 9, 1871, 1)],
        [(1, 1, 0, 1), (2, 1, 250, 1)],
        [(0, 0, 10, 1), (2, 1, 20, 0), (1, 0, 30, 1)],
        [(120, 90, 6_400_000, 1)],
        [(5, 7, t, 1) for t in range(5000)],
        [(i * 7 % 64, i * 5 % 48, 1000, 1) for i in range(1000)],
    ],
    ids=lambda events: str(events[-1]),
)
def test_ordinary_events_in_a_habitual_order_are_read(read, template, events):
    assert read(rows(template, events))[0] == events


def test_random_tiny_files_are_read_rightly_or_refused(server):
    rng, read_rightly = random.Random(0), 0
    for _ in range(150):
        events = make_events(rng.randint(1, 3), rng.random())
        order = rng.choice(["txyp", "xypt", "xytp"])
        text = rows(" ".join(f"{{{role}}}" for role in order), events)
        answer = server.post("/v1/recordings", data=text)
        if answer.ok:
            assert download_events(server, answer.json()).tolist() == events, text
            read_rightly += 1
        else:
            assert "columns=" in answer.json()["detail"], text
    assert read_rightly > 40


def test_a_constant_time_is_not_mistaken_for_a_coordinate(read):
    events = [(i % 32, i // 32, 1000, 1) for i in range(1000)]
    assert read(rows("{t} {x} {y} {p}", events))[0] == events


def test_a_long_run_of_zeros_does_not_settle_the_unit(read):
    events, recording = read("t x y p\n" + "0 1 2 1\n" * 5000 + "0.5 1 2 1\n")
    assert events[-1] == (1, 2, 500000, 1)
    assert "as seconds" in " ".join(recording["warnings"])


def test_warnings_say_what_was_assumed(read):
    assert read("1280 720\nt_us,x,y,p\n" + rows("{t},{x},{y},{p}"))[1]["warnings"] == []
    warnings = " ".join(read("Title\n" + SPELLINGS["x,y,p,t"])[1]["warnings"])
    assert "x,y,p,t" in warnings
    assert "as microseconds" in warnings
    assert "skipped 1 line" in warnings


@pytest.mark.parametrize(
    "line",
    [
        "1300 800",
        "1300,800,,",
        "%geometry:1300,800",
        "% geometry 1300x800",
        "# height=800 width=1300",
    ],
)
def test_a_stated_size_is_used(read, line):
    events, recording = read(f"{line}\n{CSV}")
    assert (events, recording["width"], recording["height"]) == (EVENTS, 1300, 800)


@pytest.mark.parametrize(
    ("template", "tail"),
    [
        ("{s} {x} {y} {p}", "0.9 12"),
        ("{s},{x},{y},{p}", "0.9,12,13,"),
        ("{s},{x},{y},{sign}", "0.9,12,13,-"),
        ("{x},{y},{p},{t}", f"12,13,1,{EVENTS[-1][2] // 10}"),
        ("{x},{y},{p},{s}", "12,13,1,0.0"),
    ],
)
def test_a_last_line_cut_short_is_dropped(read, template, tail):
    events, recording = read(rows(template) + tail)
    assert events == EVENTS
    assert "(41), which is cut short" in " ".join(recording["warnings"])


REFUSALS = {
    "polarity 2": (CSV + "1,1,1,2\n", "unreadable_file", "event 41", "polarity is 2"),
    "polarity 3 in a tiny file": ("0 1 1 1\n100 2 2 3\n", "unreadable_file", "line 2", "polarity"),
    "three polarities": (CSV + "1,1,1,-1\n", "unreadable_file", "line 41", "polarity"),
    "half a pixel": ("t,x,y,p\n1,2.5,3,1\n", "unreadable_file", "line 2", "2.5"),
    "a word": (CSV + "1,nan,1,1\n" + CSV, "unreadable_file", "line 41", "nan"),
    "a spreadsheet error": (CSV + "#N/A,1,1,1\n", "unreadable_file", "line 41", "#N/A"),
    "a damaged first event": ("t,x,y,p\n1,,,1\n" + CSV, "unreadable_file", "line 2"),
    "a value too few": (CSV + "1,1,1\n" + CSV, "unreadable_file", "line 41"),
    "a value too many": (CSV + "1,1,1,1,1\n", "unreadable_file", "line 41"),
    "no polarity": ("t,x,y\n1,2,3\n", "unreadable_file", "polarity"),
    "a huge number": ("t,x,y,p\n1e30,2,3,1\n", "unreadable_file", "line 2", "1e30"),
    "an endless line": (CSV + "1" * 10**6, "unreadable_file", "longer than"),
    "only a header": ("t,x,y,p\n", "no_events", "no events"),
    "an unclear order": ("10 20 30 1\n", "ambiguous_file", "line 1", "columns="),
    "an unnamed fifth column": (rows("{s},{x},{y},{p},7"), "ambiguous_file", "columns"),
    "two times": ("t,time,x,y,p\n1,2,3,4,1\n", "ambiguous_file", "columns"),
    "a number split by a comma": ("t,x,y,p\n7,447,1,2,1\n", "ambiguous_file", "line 2", "columns"),
    "nanoseconds": ("1589163147368868000 1 2 1\n", "ambiguous_file", "line 1", "time_unit"),
    "a late fraction": (
        "t x y p\n" + "1 1 2 1\n" * 5000 + "1.5 1 2 1\n",
        "ambiguous_file",
        "line 5002",
        "time_unit",
    ),
    "thousands commas": (rows('"{t:,}",{x},{y},{p}'), "ambiguous_file", "line ", "time_unit"),
    "thousands points": ("1.447;1;2;1\n", "ambiguous_file", "1.447", "time_unit"),
    "a rounded time": (
        "t,x,y,p\n1.6E+15,1,2,1\n",
        "ambiguous_file",
        "line 2",
        "1.6E+15",
        "time_unit",
    ),
    "rounded times": (
        rows("1.58916E+15,{x},{y},{p}"),
        "ambiguous_file",
        "1.58916E+15",
        "time_unit",
    ),
}


@pytest.mark.parametrize("name", REFUSALS)
def test_refusals_name_the_cause(server, name):
    text, code, *words = REFUSALS[name]
    problem = server.upload(text.encode(), 422)
    assert problem["code"] == code, problem
    assert [word for word in words if word not in problem["detail"]] == [], problem


@pytest.mark.parametrize("columns", ["txy", "txxp", "_txyp", "a,b,c,d"])
def test_the_columns_option_must_fit(server, columns):
    assert f"columns={columns}" in server.upload(CSV.encode(), 422, columns=columns)["detail"]


def test_a_clock_reset_is_not_taken_for_another_order(server):
    problem = server.upload(b"9000000 1 1 1\n10 2 2 1\n20 3 3 0\n", 422)
    assert "time_order" in problem["detail"]


@pytest.mark.parametrize(
    ("name", "time"),
    [
        *[(f"time ({unit})", "{t}") for unit in ("1e-6 s", "10^-6 s", "micro seconds", "1 us")],
        *[(f"t [{unit}]", "{t}") for unit in ("mu s", r"$\mu$s", "?s", "\ufffds", "1/1000 ms")],
        ("t_nano_sec", "{t}000"),
        ("t2_us", "{t}"),
        ("time (1.0 s)", "{s}"),
    ],
)
def test_unit_with_a_prefix_or_a_factor(read, name, time):
    assert read(f"{name},x,y,p\n" + rows(time + ",{x},{y},{p}"))[0] == EVENTS


def test_odd_multiple_of_a_unit_needs_time_unit(server, read):
    text = "t [10 ns],x,y,p\n" + rows("{t},{x},{y},{p}")
    assert "set time_unit" in server.upload(text.encode(), 422)["detail"]
    assert read(text, time_unit="us")[0] == EVENTS


def test_seconds_with_their_fraction_apart_are_refused(server, read):
    text = "x,y,ts,nsec,p\n" + rows("{x},{y},1589163147,{t}000,{p}")
    assert "seconds and their fraction" in server.upload(text.encode(), 422)["detail"]
    assert read("x,y,t,age_us,p\n" + rows("{x},{y},{t},{i},{p}"))[0] == EVENTS
