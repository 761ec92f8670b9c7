"""Faults of CPython 3.13.5 that change what ordinary code computes, and that later releases lack.

`fixtures/ordinary/corrected.py` has a case of each kind. Left as they are: what is only slow on
crafted input, and checks of what a client or a server sends over a network.
"""

from __future__ import annotations

from .edit import Edit, after, before

# gh-130327: the collector emptied a `__dict__` that had outlived its first object. An object now
# reports its dict if it has one, and the dict reports the values, wherever they lie.
_DICT = "Objects/dictobject.c"
_SHARED_DICTS = [
    Edit(_DICT, "            if (!mp->ma_values->embedded) {\n", "            {\n"),
    Edit(
        _DICT,
        """    if (tp->tp_flags & Py_TPFLAGS_INLINE_VALUES) {
        PyDictValues *values = _PyObject_InlineValues(obj);
        if (values->valid) {
            for (Py_ssize_t i = 0; i < values->capacity; i++) {
                Py_VISIT(""",
        """    if (tp->tp_flags & Py_TPFLAGS_INLINE_VALUES && !_PyObject_GetManagedDict(obj)) {
        PyDictValues *values = _PyObject_InlineValues(obj);
        if (values->valid) {
            for (Py_ssize_t i = 0; i < values->capacity; i++) {
                Py_VISIT(""",
    ),
    # gh-130555: a finalizer could see the dict half cleared. So it is emptied before any runs.
    Edit(
        _DICT,
        """        for (i = 0; i < n; i++) {
            Py_CLEAR(oldvalues->values[i]);
        }
        if (oldvalues->embedded) {
            oldvalues->size = 0;
        }
        else {
            set_values(mp, NULL);
            set_keys(mp, Py_EMPTY_KEYS);
            free_values(oldvalues, IS_DICT_SHARED(mp));
            dictkeys_decref(interp, oldkeys, false);
        }
""",
        """        PyObject *taken[SHARED_KEYS_MAX_SIZE];
        memcpy(taken, oldvalues->values, n * sizeof *taken);
        memset(oldvalues->values, 0, n * sizeof *taken);
        oldvalues->size = 0;
        if (!oldvalues->embedded) {
            set_values(mp, NULL);
            set_keys(mp, Py_EMPTY_KEYS);
            free_values(oldvalues, IS_DICT_SHARED(mp));
            dictkeys_decref(interp, oldkeys, false);
        }
        for (i = 0; i < n; i++) Py_XDECREF(taken[i]);
""",
    ),
]

# CVE-2026-3446: base64 dropped whatever followed the first padding.
_BINASCII = "Modules/binascii.c"
_BASE64 = [
    Edit(
        _BINASCII, "                goto done;\n", "                if (strict_mode) goto done;\n"
    ),
    Edit(_BINASCII, "    if (quad_pos != 0) {\n", "    if (quad_pos && quad_pos + pads < 4) {\n"),
]

# CVE-2026-6100, CVE-2026-9669: after an error, a decompressor read input that was gone.
_BZ2 = "Modules/_bz2module.c"
_FAILED = "    return result;\n\nerror:\n"
_DECOMPRESSORS = [
    after(_BZ2, _FAILED, "    bzs->next_in = NULL;\n"),
    after(
        _BZ2,
        "    if(result == NULL) {\n",
        "        d->has_failed = 1;\n        d->needs_input = 0;\n",
    ),
    after("Modules/_lzmamodule.c", "        }\n    }\n\n" + _FAILED, "    lzs->next_in = NULL;\n"),
    after("Modules/zlibmodule.c", _FAILED, "    self->zst.next_in = NULL;\n"),
    before(_BZ2, "    char eof;  ", "    char has_failed;\n"),
    before(_BZ2, "    self->needs_input = 1;\n    self->bzs_avail", "    self->has_failed = 0;\n"),
    after(
        _BZ2,
        '"End of stream already reached");\n',
        """    else if (self->has_failed)
        PyErr_SetString(PyExc_ValueError, "the decompressor cannot go on after a previous error");
""",
    ),
]

# gh-91555: whatever was logged while a record was being handled got lost.
_LOGGING = [
    Edit(
        "Lib/logging/__init__.py",
        "self.disabled or getattr(self._tls, 'in_progress', False)",
        "self.disabled",
    ),
]

# CVE-2025-6069: markup that the end of the text cuts off became text. HTML5 drops a tag, and ends
# anything else there.
_HTML = "Lib/html/parser.py"
_CUT_MARKUP = [
    Edit(
        _HTML,
        "elif (i + 1) < n:\n                    self.h",
        "elif end or i + 1 < n:\n                    self.h",
    ),
    Edit(
        _HTML,
        """                    k = rawdata.find('>', i + 1)
                    if k < 0:
                        k = rawdata.find('<', i + 1)
                        if k < 0:
                            k = i + 1
                    else:
                        k += 1
                    if self.convert_charrefs and not self.cdata_elem:
                        self.handle_data(unescape(rawdata[i:k]))
                    else:
                        self.handle_data(rawdata[i:k])
""",
        """                    self._end_markup(rawdata[i:])
                    k = n
""",
    ),
    before(
        _HTML,
        "    # Internal -- parse html declarations, return length",
        r"""    def _end_markup(self, rest):
        if re.match('</?[a-zA-Z]', rest):
            return
        if rest == '</':
            self.handle_data(rest)
        elif rest.startswith('<?'):
            self.handle_pi(rest[2:])
        elif rest.startswith('<![CDATA['):
            self.unknown_decl(rest[3:])
        elif rest.lower().startswith('<!doctype'):
            self.handle_decl(rest[2:])
        elif rest.startswith('<!--'):
            self.handle_comment(re.sub(r'(--!|--?)\Z', '', rest[4:], count=1))
        else:
            self.handle_comment(rest[2:])

""",
    ),
]

_TAR = "Lib/tarfile.py"
_ARCHIVES = [
    # CVE-2025-13462: a file became a folder if its long name had a slash at the place where the
    # short field ends. The mark lasts until the header that follows the long name has been read.
    Edit(
        _TAR,
        "            next = self.fromtarfile(tarfile)\n",
        """            tarfile._has_long_name = True
            next = self.fromtarfile(tarfile)
""",
        2,
    ),
    before(
        _TAR,
        "        obj.offset = tarfile.fileobj.tell() - BLOCKSIZE\n",
        """        if vars(tarfile).pop('_has_long_name', False) and buf[156:157] == AREGTYPE:
            obj.type = AREGTYPE
""",
    ),
    # CVE-2025-8194, CVE-2026-11972: a damaged size made it loop for ever.
    before(
        _TAR,
        "        blocks, remainder = divmod(count, BLOCKSIZE)\n",
        '        if count < 0: raise InvalidHeaderError("invalid offset")\n',
    ),
    Edit(
        _TAR,
        "                self.read(self.bufsize)\n",
        "                if not self.read(self.bufsize): break\n",
    ),
    # CVE-2026-4360: `extract` left out its filter where it copies in place of a link.
    Edit(
        _TAR,
        "self._extract_one(tarinfo, path, set_attrs, numeric_owner)",
        "self._extract_one(tarinfo, path, set_attrs, numeric_owner, filter_function)",
    ),
    # CVE-2026-7774, CVE-2026-11940: links that the filters let out of the destination.
    before(
        _TAR,
        "            normalized = os.path.normpath(member.linkname)\n",
        """            if target_path == dest_path:
                raise OutsideDestinationError(member, target_path)
            name = name.rstrip('/')
""",
    ),
    Edit(_TAR, "                                           member.linkname)", " normalized)", 2),
    before(
        _TAR,
        "                filtered = filter_function(unfiltered, extraction_root)\n",
        """                in_place = unfiltered.replace(name=tarinfo.name, deep=False)
                filter_function(in_place, extraction_root)
""",
    ),
    # CVE-2025-8291: a ZIP64 archive was misread if its last record had extensible data.
    Edit(
        "Lib/zipfile/__init__.py",
        """    # Assume no 'zip64 extensible data'
    fpin.seek(offset - sizeEndCentDir64Locator - sizeEndCentDir64, 2)
""",
        """    plain = fpin.seek(offset - sizeEndCentDir64Locator - sizeEndCentDir64, 2)
    if reloff > plain:
        raise BadZipFile("Corrupt zip64 end of central directory locator")
    fpin.seek(reloff)
    extended = stringEndArchive64 + struct.pack('<Q', plain - reloff + sizeEndCentDir64 - 12)
    start = reloff if fpin.read(12) == extended else plain
    endrec[_ECD_LOCATION] -= plain - start
    fpin.seek(start)
""",
    ),
    Edit(
        "Lib/zipfile/__init__.py",
        "                result = _check_zipfile(fp)\n    except OSError:",
        "                result = _check_zipfile(fp)\n    except (OSError, BadZipFile):",
    ),
]

_HEADERS = "Lib/email/_header_value_parser.py"
_WRITERS = [
    # CVE-2026-0864: a carriage return in a value started a new key.
    Edit(
        "Lib/configparser.py",
        r"str(value).replace('\n', '\n\t')",
        r"re.sub('\r\n?|\n', '\n\t', str(value))",
    ),
    # CVE-2025-11468: folding a long comment lost its parentheses.
    before(
        _HEADERS,
        "            if not part.as_ew_allowed:\n                wrap_as_ew_blocked += 1\n",
        r"""            if part.token_type == 'comment':
                for index, inner in enumerate(newparts):
                    if inner.token_type == 'ptext':
                        escaped = re.sub(r'[\\()]', r'\\\g<0>', inner)
                        newparts[index] = ValueTerminal(escaped, 'ptext')
                newparts = [ValueTerminal('(', 'ptext'), *newparts, ValueTerminal(')', 'ptext')]
""",
    ),
    Edit(
        _HEADERS,
        "        return ' '\n\n    def startswith_fws(self):\n        return True\n",
        "        return ' '\n\n    def startswith_fws(self):\n        return self[:1] in WSP\n",
    ),
    # CVE-2026-1299: only the generator of text refused a header that holds a second one.
    Edit(
        "Lib/email/generator.py",
        "            self._fp.write(self.policy.fold_binary(h, v))\n",
        """            folded = self.policy.fold_binary(h, v)
            text = folded.decode('latin-1')
            line = text.removesuffix(self.policy.linesep)
            is_whole = line != text and not NEWLINE_WITHOUT_FWSP.search(line)
            if self.policy.verify_generated_headers and not is_whole:
                raise HeaderWriteError(f'folded header is not one whole header: {folded!r}')
            self._fp.write(folded)
""",
    ),
]

ALL = (*_SHARED_DICTS, *_BASE64, *_DECOMPRESSORS, *_LOGGING, *_CUT_MARKUP, *_ARCHIVES, *_WRITERS)
