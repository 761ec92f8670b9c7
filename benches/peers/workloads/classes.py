class Vector:
    def __init__(self, x, y):
        self.x = x
        self.y = y

    def plus(self, other):
        return Vector(self.x + other.x, self.y + other.y)


def walk():
    at, step = Vector(0, 0), Vector(1, 2)
    for _ in range(150_000):
        at = at.plus(step)
    return at.x + at.y


result = walk()
