"""Lets untrusted code use a database and a payment key without ever holding either."""

import hmac
import sqlite3

import wardian

PAYMENT_KEY = b"stays on the host"
# Host functions run on other threads.
database = sqlite3.connect(":memory:", check_same_thread=False)
database.execute("create table orders(id, customer, cents)")
database.executemany(
    "insert into orders values (?, ?, ?)", [(1, "a", 900), (2, "a", 45_000), (3, "b", 70)]
)


def my_orders() -> dict[int, int]:
    """The customer's orders, as cents by id."""
    return dict(database.execute("select id, cents from orders where customer = 'a'"))


def refund(order: int) -> str:
    """Refunds an order and returns the receipt."""
    return hmac.new(PAYMENT_KEY, f"refund {order}".encode(), "sha256").hexdigest()[:8]


def is_small_refund(call: wardian.Call) -> bool:
    order = call.args[0] if call.args else call.kwargs["order"]
    return my_orders()[order] < 10_000


MODEL_WRITTEN = """
for order in my_orders():
    try:
        print(order, "refunded, receipt", refund(order))
    except PermissionError as error:
        print(order, error)
"""

sandbox = wardian.Sandbox(
    functions={"my_orders": my_orders, "refund": wardian.Function(refund, changes_state=True)},
    approve=is_small_refund,
)
print(sandbox.run(MODEL_WRITTEN).stdout, end="")
