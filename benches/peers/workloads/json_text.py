import json

rows = [{"id": i, "name": f"row {i}", "tags": ["a", "b"], "score": i / 8} for i in range(15_000)]
result = len(json.loads(json.dumps(rows)))
