product = 1
for n in range(1, 8000):
    product *= n
result = product * product % 1_000_000_007
