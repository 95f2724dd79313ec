/* The allgather that Strata starts up with, over a c10d store. */
#pragma once

#include "progress.hpp"

#include <torch/csrc/distributed/c10d/Store.hpp>

#include <string>

namespace strata_torch {

class Rendezvous {
public:
    /* Waits for all ranks. Each wait may last `timeout`. */
    Rendezvous(c10::intrusive_ptr<c10d::Store> store, int rank, int size, Seconds timeout);

    void allgather(const void *mine, void *all, size_t bytes);

private:
    void lead();
    void follow();
    void await(const std::function<bool()> &ready);
    std::string key(int round, int rank) const;
    std::string absent_ranks() const;

    const c10::intrusive_ptr<c10d::Store> store_;
    const int rank_, size_;
    const Seconds timeout_;
    std::string session_;
    int round_ = 0;
};

} // namespace strata_torch
