"""WebAssembly traps where a C function is called with more arguments than it takes.

No compiler checks a method against its flags, so this reads both from the guest as it was built.
"""

import json
import struct

from bundler.__main__ import guests_folder
from bundler.wasm import Module

LIST_FUNCTIONS = """
import sys, types, warnings
import numpy

def words(address, count):
    fields = {"data": (address, True), "shape": (count,), "typestr": "<u4", "version": 3}
    return numpy.asarray(types.SimpleNamespace(__array_interface__=fields)).tolist()

def expected(one):
    if type(one) is types.GetSetDescriptorType:
        _, getter, setter = words(words(id(one), 6)[5], 3)
        return [(getter, 2), (setter, 3)]
    if type(one) is types.BuiltinFunctionType:
        _, function, flags = words(words(id(one), 3)[2], 3)
    elif type(one) in (types.MethodDescriptorType, types.ClassMethodDescriptorType):
        _, function, flags = words(words(id(one), 6)[5], 3)
    else:
        return []
    keywords, fast, method = 0x2, 0x80, 0x200
    return [(function, 2 + sum(bool(flags & flag) for flag in (keywords, fast, method)))]

warnings.simplefilter("ignore")
# Its extension module can only be imported from here.
if "scipy" in sys.modules:
    import scipy.linalg._matfuncs_sqrtm
owners, unseen = [], [object]
for name in set(sys.builtin_module_names) - {"matplotlib.backends._tkagg"}:
    __import__(name)
    owners.append(sys.modules[name])
while unseen:
    owners.append(unseen.pop())
    unseen += type.__subclasses__(owners[-1])
result = {
    (f"{owner.__name__}.{name}", function, count)
    for owner in owners
    for name, one in vars(owner).items()
    for function, count in expected(one.__func__ if type(one) is staticmethod else one)
    if function
}
"""


def test_every_method_and_attribute_takes_the_arguments_that_python_passes(box, guest):
    [bundle] = (file.read_bytes() for file in (guests_folder() / guest).glob("*.guest"))
    start = 24 + struct.unpack_from("<I", bundle, 20)[0]
    module = Module(bundle[start:][: json.loads(bundle[24:start])["module_bytes"]])
    counts = {at: len(one.parameters) for at, one in module.signatures_by_pointer().items()}
    listed = box.eval(LIST_FUNCTIONS)
    assert len(listed) > 5000
    wrong = sorted(name for name, function, count in listed if counts[function] != count)
    assert not wrong, " ".join(wrong)
