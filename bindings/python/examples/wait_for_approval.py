"""A call that waits for a person, while no process runs.

python wait_for_approval.py FOLDER       # runs until a refund needs an approval, and exits
python wait_for_approval.py FOLDER yes   # any time later; or "no"
"""

import sys
from pathlib import Path

import wardian

CODE = """
orders = {"A-1": 40, "A-2": 900}
total = 0
for order, amount in orders.items():
    try:
        total += refund(order, amount=amount)
    except PermissionError:
        print("skipped", order)
total
"""


def refund(order: str, *, amount: int) -> int:
    print(f"refunded {amount} for {order}")
    return amount


def main(folder: Path, answer: str | None) -> None:
    sandbox = wardian.Sandbox(
        functions={"refund": wardian.Function(refund, changes_state=True)},
        approve=lambda call: call.kwargs["amount"] < 100 or wardian.DEFER,
        state=folder,
    )
    saved = folder / "waiting.session"
    if answer is None:
        session = sandbox.session()
        outcome = session.run(CODE)
    else:
        session = sandbox.load(saved.read_bytes())
        # Whoever loads it again could approve the same refund twice.
        saved.unlink()
        outcome = session.resume({call.id: answer == "yes" for call in session.pending})
    print(outcome.stdout, end="")
    if outcome.pending:
        saved.write_bytes(session.save(include_guest=False))
        for call in outcome.pending:
            print(f"waiting for an approval of {call.name}: {call.args} {call.kwargs}")
    else:
        print("total:", outcome.result)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2] if len(sys.argv) > 2 else None)
