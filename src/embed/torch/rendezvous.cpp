/* A store may still hold the keys of an earlier group of the same name, even one that a restart cut
 * short. So rank 0 draws a session name for all keys to go under. Every other rank asks for it by a
 * random word of its own, to which no old answer can exist. */
#include "rendezvous.hpp"

#include "interpreter.hpp"

#include <algorithm>
#include <numeric>
#include <random>
#include <thread>

namespace strata_torch {
namespace {

std::string random_word()
{
    std::random_device source;
    return c10::str(std::hex, source(), "-", source());
}

std::string question_key(int rank) { return c10::str("strata/question/", rank); }
std::string answer_key(const std::string &word) { return "strata/answer/" + word; }

} // namespace

Rendezvous::Rendezvous(c10::intrusive_ptr<c10d::Store> store, int rank, int size, Seconds timeout)
    : store_(std::move(store)), rank_(rank), size_(size), timeout_(timeout)
{
    if (rank == 0)
        lead();
    else
        follow();
}

std::string Rendezvous::key(int round, int rank) const
{
    return c10::str("strata/", session_, "/", round, "/", rank);
}

void Rendezvous::lead()
{
    session_ = random_word();
    store_->set(key(0, 0), "joined");
    std::vector<int> absent(size_ - 1);
    std::iota(absent.begin(), absent.end(), 1);
    await([&] {
        std::erase_if(absent, [this](int rank) { return store_->check({key(0, rank)}); });
        for (int rank : absent)
            if (store_->check({question_key(rank)}))
                store_->set(answer_key(store_->get_to_str(question_key(rank))), session_);
        return absent.empty();
    });
    store_->set(key(0, size_), "all joined");
}

void Rendezvous::follow()
{
    std::string word = random_word();
    store_->set(question_key(rank_), word);
    await([&] { return store_->check({answer_key(word)}); });
    session_ = store_->get_to_str(answer_key(word));
    store_->set(key(0, rank_), "joined");
    await([this] { return store_->check({key(0, size_)}); });
}

void Rendezvous::allgather(const void *mine, void *all, size_t bytes)
{
    const auto *start = static_cast<const uint8_t *>(mine);
    store_->set(key(++round_, rank_), std::vector<uint8_t>(start, start + bytes));
    std::vector<std::string> keys;
    keys.reserve(size_);
    for (int rank = 0; rank < size_; rank++)
        keys.push_back(key(round_, rank));
    /* The last to come tells the rest, so that each polls one key. */
    std::string complete = key(round_, size_);
    if (store_->add(complete + "/count", 1) == size_)
        store_->set(complete, "all arrived");
    await([&] { return store_->check({complete}); });
    auto *next = static_cast<uint8_t *>(all);
    for (const auto &block : store_->multiGet(keys)) {
        TORCH_CHECK(block.size() == bytes, "strata: the ranks run different versions of Strata");
        next = std::copy(block.begin(), block.end(), next);
    }
}

/* The store's own wait would not end for Ctrl-C, or say who is missing. */
void Rendezvous::await(const std::function<bool()> &ready)
{
    constexpr Seconds least(200e-6), most(0.05);
    for (auto start = Clock::now(); !ready();) {
        Seconds waited = Clock::now() - start;
        if (waited >= timeout_)
            throw c10::DistBackendError(c10::str("strata: start-up on rank ", rank_,
                                                 " timed out after ", timeout_.count(),
                                                 " s; not arrived: ", absent_ranks()));
        handle_signals();
        std::this_thread::sleep_for(std::clamp(waited / 10, least, most));
    }
}

std::string Rendezvous::absent_ranks() const
{
    std::vector<std::string> absent;
    for (int rank = 0; rank < size_; rank++)
        if (session_.empty() ? rank == 0 : !store_->check({key(round_, rank)}))
            absent.push_back(c10::str("rank ", rank));
    return c10::Join(", ", absent);
}

} // namespace strata_torch
