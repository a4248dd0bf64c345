#include "runtime/lowering/relay.hpp"

#include <algorithm>

#include "runtime/lowering/pass_writer.hpp"
#include "scheduler/ranks/deliveries.hpp"

namespace spillway::runtime {
namespace {

/// Of pulling an input by the blocks of `domain`.
std::optional<Footprint> footprint_of_pull(const Binding& binding, Edge input,
                                           const Layout& domain) {
  const Term& term = binding.term(input.term);
  if (input.transposed) return std::nullopt;
  if (term.blocks) return Footprint{{{input.term, {.part = domain.whole()}}}};
  if (term.recipe || (term.is_made_in_whole_blocks() && term.layout != domain)) return std::nullopt;
  const int kernel = binding.schedule().kernel_of[input.term];
  return footprint_of(binding, kernel == Schedule::no_kernel ? nullptr : &binding.kernel(kernel),
                      input.term, domain);
}

Layout domain_of(const Input& input, const Cuts& rows) {
  const Cuts& cols = input.layout().cols;
  return {rows, cols.count() == 1 ? cols : Cuts(cols.extent())};
}

}  // namespace

Relay::Relay(Builder& builder, std::initializer_list<Pull> pulls, bool may_share)
    : builder_(&builder) {
  Engine& engine = builder.engine();
  if (!may_share || engine.cluster() == nullptr || scheduler::Alone::now() ||
      !Builder::can_wait() || (!std::empty(pulls) && pulls.begin()->rows.count() == 1)) {
    return;
  }
  const Binding& binding = builder.binding();
  std::vector<TermId> sources;
  std::vector<std::pair<const Pull*, RankShare>> lists;
  for (const Pull& pull : pulls) {
    const Layout domain = domain_of(builder.input(pull.input), pull.rows);
    const auto footprint =
        footprint_of_pull(binding, binding.plan().inputs_of(builder.id())[pull.input], domain);
    if (!footprint) return;
    for (const Footprint::Read& read : footprint->reads) sources.push_back(read.term);
    if (!RankShare::sources_are_dealt(binding, sources)) return;
    std::optional<RankShare> own = RankShare::of(binding, *footprint, domain);
    if (!own || (own->crosses && !pull.is_list)) return;
    if (own->crosses) lists.emplace_back(&pull, std::move(*own));
  }
  cluster_ = engine.cluster();
  small_ = RankShare::small_sources(binding, sources);
  for (const auto& [pull, own] : lists) {
    const Input list = builder.input(pull->input);
    const Layout domain = domain_of(list, pull->rows);
    const Pass pass{domain,
                    {{kernels::Sink::store, list.type(), domain}},
                    [&](const Rect& rect, Step& step) { return Blocks{list.block(rect, step)}; }};
    cluster_->spread(small_);
    const scheduler::Cluster::Share planning(*cluster_, true);
    fetched_.emplace(pull->input, Fetched{pull->rows, own.own.begin,
                                          std::move(PassWriter(engine, pass, &own).submit()[0])});
  }
}

Relay::Site Relay::site_of(Index part, Index count) const {
  return Dealing(count, builder_->engine().site_count()).shard_of(part);
}

int Relay::rank_of(Site site) const {
  return cluster_->sites().rank_of(cluster_->sites().site_of(site));
}

Tile Relay::tile(std::size_t input, const Rect& rect, Step& step) const {
  const auto fetched = fetched_.find(input);
  if (fetched == fetched_.end()) return builder_->input(input).tile(rect, step);
  const auto& [rows, first, parts] = fetched->second;
  const Index part = rows.find(rect.rows.begin);
  return Tile::of(parts[part - first], {rows[part], rect.cols}, rect);
}

void Relay::sweep(Index count, const SiteOf& sites, const Needs& needs, const Build& build) {
  if (cluster_ == nullptr) return builder_->sweep(count, build);
  share(builder_->dealing_of(count), {0, count}, sites, needs, build);
}

void Relay::sweep(Span some, Index count, const SiteOf& sites, const Needs& needs,
                  const Build& build) {
  if (cluster_ == nullptr) return builder_->sweep(some, count, build);
  share(Dealing::in_turn(count, builder_->engine().site_count()), some, sites, needs, build);
}

// Each round is followed by the shards that have all they need, so what arrives does not pile up.
void Relay::share(const Dealing& order, Span turns, const SiteOf& sites, const Needs& needs,
                  const Build& build) {
  Engine& engine = builder_->engine();
  cluster_->spread(small_);
  const scheduler::Cluster::Share planning(*cluster_, false);
  scheduler::Deliveries deliveries(*cluster_);
  std::vector<Index> own;
  const auto queue_ready = [&] {
    deliveries.send();
    engine.scheduler().sweep(own.size(), [&](std::size_t i, scheduler::TaskList& tasks) {
      Step step = Step(engine, tasks, order, own[i]).at_site(sites(own[i]));
      build(own[i], step);
    });
    own.clear();
  };
  Site site;
  const Take take = [&](BlockPtr& block, std::size_t size_bytes, Site maker) {
    const std::size_t from = cluster_->sites().site_of(maker);
    const std::size_t to = cluster_->sites().site_of(site);
    if (!deliveries.fits(size_bytes, from, to)) queue_ready();
    deliveries.add(block, size_bytes, from, to);
  };
  for (Index turn = turns.begin; turn < turns.end; ++turn) {
    const Index shard = order.index_at(turn);
    site = sites(shard);
    if (needs) needs(shard, take);
    if (rank_of(site) == cluster_->rank()) own.push_back(shard);
  }
  queue_ready();
}

BlockTable Relay::make_result(const Needs& needs,
                              const std::function<BlockPtr(Index, Step&)>& make) {
  const Layout& layout = builder_->layout();
  const ElementType type = builder_->type();
  if (cluster_ == nullptr) return builder_->make_blocks(layout.block_count(), make);
  const Dealing dealing(layout, builder_->engine().site_count());
  Blocks blocks(table_size(dealing.count()));
  const auto build = [&](Index index, Step& step) {
    BlockPtr& block = blocks[index] = make(index, step);
    // Other ranks take it to be as any new block of this step would be.
    const auto site = static_cast<std::size_t>(dealing.site_of(index));
    if (block->sharded == step.is_shard() && block->site.value_or(site) == site) return;
    const Rect rect = layout.block(index);
    Tile tile = Tile::of(std::exchange(block, step.make_block(type, rect.cells())), rect, rect);
    step.add_copy({&tile, rect.rows.size(), rect.cols.size(), type}, block);
  };
  share(
      dealing, {0, dealing.count()}, [&](Index index) { return dealing.shard_of(index); }, needs,
      build);
  if (dealing.count() > 1)
    return dealt_table(*cluster_, type, layout, dealing, 0, std::move(blocks));
  make_known(blocks[0], layout.cells() * size_of(type), std::nullopt);
  return blocks;
}

void Relay::make_known(BlockPtr& block, std::size_t size_bytes, Site site) {
  if (cluster_ == nullptr) return;
  if (!block) block = cluster_->scheduler().make_block(size_bytes, site.has_value());
  cluster_->deal(*block, site);
}

std::vector<std::vector<Index>> Relay::read_numbers(const Blocks& blocks,
                                                    const std::function<Index(Index)>& counts,
                                                    const SiteOf& sites) {
  if (cluster_ == nullptr) return builder_->read_numbers(blocks);
  std::vector<NumbersAt> lists(blocks.size());
  for (Index i = 0; i < std::ssize(blocks); ++i) {
    lists[i] = {blocks[i], rank_of(sites(i)), counts(i) * sizeof(Index)};
  }
  return builder_->read_numbers_at(lists);
}

}  // namespace spillway::runtime
