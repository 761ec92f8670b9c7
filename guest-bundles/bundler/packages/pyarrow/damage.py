"""Makes a damaged file an error, where Arrow would crash."""

from __future__ import annotations

from recipe.edits import Edit
from recipe.edits.edit import before

_VALIDATE, _READER = "cpp/src/arrow/array/validate.cc", "cpp/src/arrow/ipc/reader.cc"
_CHECKS_OF_VALUES = {
    "RETURN_NOT_OK(ValidateUTF8": 3,
    "using c_type": 3,
    "const int32_t precision": 1,
}

EDITS = (
    # A damaged count asks for more than 32 bits can address, where Linux would grant it unused.
    Edit(
        "cpp/src/parquet/exception.h",
        "  catch (const ::parquet::ParquetException& e) { ",
        "  catch (const std::bad_alloc& e) { return ::arrow::Status::OutOfMemory(e.what()); } \\\n"
        "  catch (const std::exception& e) { ",
    ),
    # Feather's reader trusts offsets and indices. It now checks those, but still reads odd values.
    before(_VALIDATE, "struct ValidateArrayImpl {", "bool checks_values = true;\n"),
    *(
        Edit(
            _VALIDATE,
            f"(full_validation) {{\n      {check}",
            f"(full_validation && checks_values) {{\n      {check}",
            times,
        )
        for check, times in _CHECKS_OF_VALUES.items()
    ),
    before(
        _VALIDATE,
        "Status ValidateUTF8(const Array& array) {",
        """Status ValidateStructure(const ArrayData& data) {
  checks_values = false;
  Status status = ValidateArrayFull(data);
  checks_values = true;
  return status;
}
""",
    ),
    before(
        _READER,
        "namespace arrow {\n",
        "namespace arrow::internal { Status ValidateStructure(const ArrayData&); }\n",
    ),
    before(
        _READER,
        "    return RecordBatch::Make(std::move(filtered_schema), batch_length_,",
        """    for (const auto& column : filtered_columns) {
      if (column->length != batch_length_) return Status::Invalid("A column has a wrong length");
      RETURN_NOT_OK(::arrow::internal::ValidateStructure(*column));
    }
""",
    ),
    Edit(
        "cpp/src/arrow/ipc/feather.cc",
        "&columns.back()));",
        "&columns.back())); RETURN_NOT_OK(columns.back()->ValidateFull());",
        3,
    ),
)
