totals = {}
for i in range(300_000):
    key = "k" + str(i % 1000)
    totals[key] = totals.get(key, 0) + i
result = totals["k7"]
