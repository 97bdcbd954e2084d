subdir('match')

# zstd's contexts in memory of our own are promised only to programs that link it statically.
zstd = dependency('libzstd', static: true, include_type: 'system')

dataplane_needs = [wire, routing, store, selector, tls, uring, dpdk_port, threads, zstd]
dataplane_lib = static_library(
  'dataplane',
  'access.cc', 'counters.cc', 'dataplane.cc', 'rights.cc',
  'runtime/accounts.cc', 'runtime/batch.cc', 'runtime/context.cc', 'runtime/execute.cc',
  'runtime/job.cc', 'runtime/memory.cc',
  'runtime/pipeline.cc', 'runtime/task.cc', 'runtime/worker.cc', 'runtime/worker_queues.cc',
  'publish/batcher.cc', 'publish/ingress.cc', 'publish/origin.cc', 'publish/publisher.cc',
  'publish/publisher_queues.cc', 'publish/survey.cc', 'publish/unwanted_log.cc',
  'forward/bundle_reader.cc', 'forward/compressor.cc', 'forward/congestion_window.cc',
  'forward/credit_pool.cc', 'forward/flow_path.cc',
  'forward/flow_receiver.cc', 'forward/flow_sender.cc', 'forward/inbound_flows.cc', 'forward/lane.cc',
  'forward/lane_scheduler.cc', 'forward/losses.cc', 'forward/outbound_flow.cc', 'forward/relay.cc',
  'forward/shed_queue.cc', 'forward/spare_sender.cc', 'forward/trail.cc',
  'deliver/delivery_queue.cc', 'deliver/fanout.cc', 'deliver/inbox.cc', 'deliver/subscriber.cc',
  'deliver/subscription.cc', 'deliver/subscriptions.cc',
  'match/interest.cc', 'match/wildcard_trie.cc',
  'queue/committer.cc', 'queue/exchange.cc', 'queue/frame_copy.cc', 'queue/intake.cc',
  'queue/journal.cc', 'queue/line.cc', 'queue/prefetch.cc', 'queue/queue.cc', 'queue/queue_deal.cc',
  'queue/queue_sessions.cc', 'queue/queues.cc', 'queue/temporaries.cc', 'queue/transaction.cc',
  'spool/durable_inbox.cc', 'spool/gateway_spool.cc', 'spool/spools.cc', 'spool/store_link.cc',
  'spool/store_reader.cc', 'spool/store_server.cc', 'spool/subscription_spool.cc',
  dependencies: dataplane_needs,
)
dataplane = declare_dependency(link_with: dataplane_lib, dependencies: dataplane_needs)
