// Sweeps whose shards hand blocks to those of later ones, in amounts that cells decide. Every rank
// knows those amounts, and so which block goes where. It then plans only its own shards.
#pragma once

#include <functional>
#include <initializer_list>
#include <map>
#include <optional>
#include <vector>

#include "runtime/lowering/builder.hpp"

namespace spillway::runtime {

/// Where it cannot share the work, its sweeps are the builder's. So an operation is written once:
/// it keeps a place for each block that a shard hands on, which stays empty on the other ranks.
class Relay {
 public:
  /// An input that is pulled, in each of those parts by a shard at that part's site.
  struct Pull {
    std::size_t input;
    Cuts rows;
    /// It is thin enough to be fetched beforehand, if some parts lie on other ranks.
    bool is_list = false;
  };
  /// As `Dealing::shard_of`.
  using Site = std::optional<std::size_t>;
  using SiteOf = std::function<Site(Index shard)>;
  /// Names a block that a shard at `from` has made. No other shard may read it.
  using Take = std::function<void(BlockPtr& block, std::size_t size_bytes, Site from)>;
  /// Names all that a shard reads of earlier ones.
  using Needs = std::function<void(Index shard, const Take& take)>;
  using Build = std::function<void(Index shard, Step&)>;

  /// It shares the work if it `may_share`, and the pulls read no other rank's blocks. The first
  /// must have several parts.
  Relay(Builder& builder, std::initializer_list<Pull> pulls, bool may_share = true);

  [[nodiscard]] bool shares() const { return cluster_ != nullptr; }
  /// The site of a part, among so many.
  [[nodiscard]] Site site_of(Index part, Index count) const;
  /// As `Input::tile`, within a part of a pull.
  [[nodiscard]] Tile tile(std::size_t input, const Rect& rect, Step& step) const;

  // As the builder's, with all of a shard's tasks at its site. `needs` may be null.

  void sweep(Index count, const SiteOf& sites, const Needs& needs, const Build& build);
  void sweep(Span some, Index count, const SiteOf& sites, const Needs& needs, const Build& build);
  [[nodiscard]] BlockTable make_result(const Needs& needs,
                                       const std::function<BlockPtr(Index block, Step&)>& make);
  /// `counts` says how many each block has.
  [[nodiscard]] std::vector<std::vector<Index>> read_numbers(
      const Blocks& blocks, const std::function<Index(Index)>& counts, const SiteOf& sites);
  /// For a result that `make_result` does not make: every rank gets a record of a block that a
  /// shard at that site has made with its own step.
  void make_known(BlockPtr& block, std::size_t size_bytes, Site site);

 private:
  /// This rank's parts of a list, from number `first` on.
  struct Fetched {
    Cuts rows;
    Index first;
    Blocks parts;
  };

  [[nodiscard]] int rank_of(Site site) const;
  void share(const Dealing& order, Span turns, const SiteOf& sites, const Needs& needs,
             const Build& build);

  Builder* builder_;
  scheduler::Cluster* cluster_ = nullptr;  ///< Null unless it shares the work.
  Blocks small_;                           ///< Sources that every rank must have.
  std::map<std::size_t, Fetched> fetched_;
};

}  // namespace spillway::runtime
