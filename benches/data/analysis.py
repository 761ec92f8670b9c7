"""The work by which the guest `analysis` is timed."""

FRESH = {
    "import pandas, and group a small frame": """
import pandas as pd
frame = pd.DataFrame({"shop": list("abcabc"), "total": range(6)})
print(frame.groupby("shop").total.sum().tolist())
""",
    "draw and save a chart": """
import matplotlib.pyplot as plt
plt.plot(range(50), [n * n for n in range(50)]); plt.title("Squares"); plt.savefig("chart.png")
print(open("chart.png", "rb").read(4))
""",
    "write a small docx": """
import docx
memo = docx.Document()
memo.add_heading("Harvest", 1); memo.add_paragraph("41 kg of pears"); memo.save("memo.docx")
print(open("memo.docx", "rb").read(4))
""",
}

SET_UP = """
import io, time
import numpy as np, pandas as pd
random = np.random.default_rng(0)
a, b = random.random((2, 10**6)) + 0.5
whole = random.integers(0, 10**6, 10**6)
frame = pd.DataFrame({"key": whole % 10**4, "id": whole, "value": a})
names = pd.DataFrame({"key": np.arange(10**4), "weight": b[: 10**4]})
text = frame.to_csv(index=False).encode()
import pyarrow; pyarrow.set_cpu_count(1); pyarrow.set_io_thread_count(1)
parquet = frame.assign(shop=(frame.key % 50).map("shop {}".format)).to_parquet()
"""
STEADY = {
    "pandas": {
        "read_csv": "pd.read_csv(io.BytesIO(text)).value.sum()",
        "read_parquet": "pd.read_parquet(io.BytesIO(parquet), use_threads=False).value.iloc[5]",
        "groupby": "frame.groupby('key').value.agg(['mean', 'max']).iloc[5].sum()",
        "merge": "frame.merge(names, on='key').weight.iloc[5]",
        "sort_values": "frame.sort_values('value').id.iloc[5]",
    },
    "numpy": {
        "a * b + a": "(a * b + a)[5]",
        "a / b": "(a / b)[5]",
        "sqrt": "np.sqrt(a)[5]",
        "exp": "np.exp(a)[5]",
        "log": "np.log(a)[5]",
        "sin": "np.sin(a)[5]",
        "a > b": "(a > b)[5]",
        "integers": "(whole * 3 + whole)[5]",
        "sum": "a.sum()",
        "std": "a.std()",
        "max": "a.max()",
        "argmax": "a.argmax()",
    },
}
