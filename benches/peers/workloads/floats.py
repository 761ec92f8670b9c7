def escapes(real, imaginary):
    x = y = 0.0
    for step in range(60):
        x, y = x * x - y * y + real, 2.0 * x * y + imaginary
        if x * x + y * y > 4.0:
            return step
    return 60


result = sum([escapes(a / 50 - 2, b / 50 - 1) for a in range(130) for b in range(100)])
