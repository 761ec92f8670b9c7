import re

text = "order 1042 shipped to ada@example.com on 2024-03-09; " * 8000
result = len(re.findall(r"\w+@\w+\.com|\d{4}-\d\d-\d\d", text))
