"""The guest's part of a judged case. `docs/architecture.md` says how the two instances talk."""
