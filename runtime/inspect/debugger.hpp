#pragma once

namespace ramie::inspect {

/// Fills in ramie_layout, from which scripts/ramie-gdb.py learns where the fibers are. So the script needs no debug
/// information for the library, and no change when a struct does.
void describe_to_debuggers();

}  // namespace ramie::inspect
