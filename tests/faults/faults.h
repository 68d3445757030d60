// Makes the library's allocations or writes fail on demand, and counts what it holds. For one thread.
#pragma once

enum class Fault { none, allocation, write };

struct Faults {
    Fault kind = Fault::none;
    long countdown = 0;   // calls of that kind that succeed first
    bool lasting = false; // every later call fails too
    bool struck = false;
    long live_blocks = 0;
};

inline Faults faults;
