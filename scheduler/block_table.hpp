#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "scheduler/block.hpp"

namespace spillway::scheduler {

/// The blocks of a value, in its layout's order. A rank that planned only its own share has records
/// of those alone, and names another rank's block when it is first asked for it. Thread-safe.
class BlockTable {
 public:
  /// What a block's place in the table says about it.
  using Namer = std::function<BlockPtr(std::size_t index)>;

  BlockTable() = default;
  BlockTable(std::vector<BlockPtr> all)  // NOLINT(*-explicit-*): a list of all is such a table
      : size_(all.size()), own_(std::move(all)) {}
  BlockTable(std::initializer_list<BlockPtr> all) : BlockTable(std::vector(all)) {}
  BlockTable(const BlockTable&) = delete;
  BlockTable(BlockTable&&) noexcept = default;
  BlockTable& operator=(const BlockTable&) = delete;
  BlockTable& operator=(BlockTable&&) noexcept = default;
  ~BlockTable();
  /// `own` starts at index `first`, and may have gaps. Block i gets the id `first_id` + i.
  BlockTable(std::size_t size, std::size_t first, std::vector<BlockPtr> own, std::uint64_t first_id,
             Namer namer);

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] const BlockPtr& operator[](std::size_t index) const {
    const std::size_t place = index - first_;
    return place < own_.size() && own_[place] ? own_[place] : name(index);
  }
  /// It names them all, so its cost grows with the ranks.
  [[nodiscard]] const std::vector<BlockPtr>& all() const;
  [[nodiscard]] auto begin() const { return all().begin(); }
  [[nodiscard]] auto end() const { return all().end(); }

  /// Calls `visit(index, block)` for those that this rank has records of.
  void for_each_known(const std::function<void(std::size_t, const BlockPtr&)>& visit) const;
  /// Set if it has records of a share only.
  [[nodiscard]] std::optional<std::uint64_t> first_id() const;
  /// The same on ranks that agree. It needs the blocks' ids.
  [[nodiscard]] std::uint64_t identity() const;
  /// A hash of the blocks' sites.
  [[nodiscard]] std::uint64_t placement() const;
  /// Whether each block is sharded and has the site that `site_of` gives its index, which a share
  /// always has. The first answer is kept.
  [[nodiscard]] bool is_dealt(const std::function<std::size_t(std::size_t)>& site_of) const;
  /// For the program's thread: any rank may have a replica of any block from now on.
  void note_travelled() const;

 private:
  struct Others {
    std::uint64_t first_id = 0;
    Namer namer;
    std::mutex mutex;
    bool travelled = false;
    std::map<std::size_t, BlockPtr> names;
    std::vector<BlockPtr> all;
  };

  [[nodiscard]] const BlockPtr& name(std::size_t index) const;

  std::size_t size_ = 0, first_ = 0;
  std::vector<BlockPtr> own_;
  std::unique_ptr<Others> others_;
  alignas(std::atomic_ref<std::uint64_t>::required_alignment) mutable std::uint64_t placement_ = 0;
  // These are for the program's thread.
  mutable std::uint64_t identity_ = 0;
  mutable std::optional<bool> is_dealt_;
};

}  // namespace spillway::scheduler
