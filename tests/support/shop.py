"""A change to three files, and eleven scripted findings of the length that models write."""

from support import reviews

ORDERS = "shop/orders/checkout.py"
REFUNDS = "shop/payments/refunds.py"
EXPORT = "shop/reports/export.py"
FILES = {
    ORDERS: """import logging
from datetime import datetime

log = logging.getLogger(__name__)


def total(order, coupon):
    subtotal = sum(item.price * item.quantity for item in order.items)
    discount = coupon.amount if coupon else 0
    return subtotal + discount


def find_orders(db, email):
    query = f"SELECT * FROM orders WHERE email = '{email}'"
    return db.execute(query).fetchall()


def place(order, notes=[]):
    order.created = datetime.now()
    log.info("placed %s" % order)
    return order
""",
    REFUNDS: """import time


def refund(gateway, payment, amount):
    for attempt in range(3):
        try:
            return gateway.refund(payment.id, amount)
        except Exception:
            time.sleep(1)
    return None


def remaining(payment):
    return round(float(payment.amount) - float(payment.refunded), 2)
""",
    EXPORT: """def export(orders, path):
    out = open(path, "w")
    for order in orders:
        out.write(",".join([order.email, str(order.total)]) + "\\n")
    print("exported", len(orders))
""",
}


def _finding(file, line, severity, title, detail, fix, **more):
    quote = FILES[file].split("\n")[line - 1]
    said = {"title": title, "detail": detail, "fix": fix, "category": "correctness"}
    return {"file": file, "line": line, "quote": quote, "severity": severity} | said | more


BLOCKING = [
    _finding(
        ORDERS,
        10,
        "blocker",
        "The coupon is added to the total instead of being subtracted",
        "`total` returns `subtotal + discount`, so a customer with a 10.00 coupon on a 50.00 order is "
        "charged 60.00. Every order with a coupon is overcharged, and orders without one hide the "
        "fault, because `discount` is then 0. Nothing stops a large coupon from going below zero either.",
        "Subtract the discount, and clamp the result at zero.",
        replacement="    return max(subtotal - discount, 0)",
        support=[{"file": ORDERS, "line": 9, "quote": "discount = coupon.amount if coupon else 0"}],
    ),
    _finding(
        ORDERS,
        14,
        "blocker",
        "SQL injection through the email address in `find_orders`",
        "The address comes from the request and is placed in the query with an f-string. A value such "
        "as `' OR '1'='1` returns every customer's orders, and an honest address that holds an "
        "apostrophe raises a syntax error.",
        'Bind the value:\n```python\ndb.execute("SELECT * FROM orders WHERE email = ?", [email])\n```',
        category="security",
    ),
    _finding(
        REFUNDS,
        7,
        "major",
        "A refund that times out is retried, and can be paid three times",
        "If the gateway accepts the refund but its response is lost, the loop sends the same request "
        "again with no idempotency key. The customer is then refunded up to three times, and the "
        "function may still return `None`, which callers take to mean that nothing was paid.",
        "Send one idempotency key with all attempts, derived from the payment and the refund request.",
    ),
]
_WHY = (
    " No caller is affected today, but the failure would be silent, and hard to trace back to this "
    "line once the function is used from a second place."
)
MINOR = [
    _finding(file, line, "minor", title, detail + _WHY, fix)
    for file, line, title, detail, fix in [
        (ORDERS, 18, "Mutable default argument is shared between calls", "It is made once.", "Use `None`."),
        (ORDERS, 19, "Naive timestamp depends on the server's time zone", "It has no offset.", "Pass `UTC`."),
        (ORDERS, 20, "The whole order, with its address, is logged", "Logs are kept longer.", "Log `order.id`."),
        (REFUNDS, 9, "Fixed one-second sleep has no backoff or jitter", "Workers retry in step.", "Double the wait."),
        (REFUNDS, 14, "Money is converted to float before it is subtracted", "Cents can be lost.", "Keep `Decimal`."),
        (EXPORT, 2, "The export file is never closed", "Rows may stay buffered.", "Use a `with` block."),
        (EXPORT, 4, "Fields are not quoted, so a comma in a value shifts every later column",
         "It is joined by hand.", "Use `csv.writer`."),
        (EXPORT, 5, "Library code prints to stdout", "It mixes with real output.", "Return the count."),
    ]
]  # fmt: skip


def plant(repo, endpoint):
    """Leave the change uncommitted, and have every seat report all eleven findings."""
    repo.commit({"README.md": "A shop.\n"})
    repo.write(FILES)
    endpoint.script = {"*": reviews.review_all(*BLOCKING, *MINOR)}


def mend(repo, endpoint, findings, *, but):
    """Rewrite the line of each finding, other than those named, and have the seats rule so."""
    files = dict(FILES)
    rulings = []
    for each in findings:
        stance, quote = "open", each["quote"]
        if each["id"] not in but:
            stance, quote = "fixed", f"    mended_{each['id']}()"
            files[each["file"]] = files[each["file"]].replace(each["quote"], quote)
        place = {"file": each["file"], "line": each["line"], "quote": quote}
        rulings.append(reviews.ruling(stance, each["id"], **place))
    repo.write(files)
    endpoint.script = {"*": reviews.rulings(*rulings, reviewed=list(FILES))}
