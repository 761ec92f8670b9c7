numbers = [i * 7919 % 100_003 for i in range(100_000)]
result = sorted(numbers)[500] + sorted(numbers, key=lambda n: -n)[500]
