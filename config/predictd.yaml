# predictd's settings. Every key is optional, and each top-level key is also a
# flag (window_us is --window-us), which overrides this file. Lines that are
# commented out show the default.
#
# `predictd --config FILE --check` tests a file and its models. `systemctl reload
# predictd` or SIGHUP applies changes, but listen, socket_mode, workers, cpus, isa
# and arena_mb need a restart.

# Every Keras and ONNX file here is served, named after itself. Default: none.
model_folder: /var/lib/predictd/models

# Addresses besides those of systemd's socket units. unix:PATH also serves shared memory.
# tcp:HOST:PORT and http:HOST:PORT need a token unless HOST is loopback. With no
# address at all: a socket that only the daemon's user can reach.
#   listen: [tcp:127.0.0.1:7070, http:127.0.0.1:8000]

# Who may connect to a Unix socket in `listen`: here, the daemon's user and group. Default: 0600.
#   socket_mode: 0660

# Who may publish and unload models, besides root and the daemon's user.
#   publishers: [trainer]

# The token that TCP and HTTP clients must give, and another with which TCP clients
# may publish. Without these keys: the systemd credentials `token` and `publish_token`.
#   token_file: /etc/predictd/token
#   publish_token_file: /etc/predictd/publish_token

# Further models, and settings for single ones. A model in model_folder needs no
# `file`. A relative path starts from this file's folder.
models:
  # critic: /srv/runs/17/critic.onnx
  # policy:
  #   window_us: 50
  #   max_batch: 16
  #
  # These four make a network into a policy; docs/agents.md explains them.
  # walker:
  #   normalize: {mean: [0.1, -0.3, 2.0], std: [1.0, 0.5, 4.0], clip: 10}
  #   head: {kind: squashed_gaussian, log_std_output: log_std} # or a kind alone, as in `head: categorical`
  #   action: {low: -2, high: 2, rescale: true}
  #   state: [{input: h, output: h_next}]

# ---- Workers ----

# Pins one worker to each of these cores. Keep the simulators off them.
# Without it, workers are not pinned, and number a quarter of the usable cores, at least two.
#   cpus: [2, 3]
#   workers: 2

# wait: auto        # or poll, which never gives up a core, or sleep, which never polls
# isa: auto         # or avx512, avx2, portable: the widest instruction set to use
# arena_mb: 8       # each worker's prefaulted, locked memory

# ---- Defaults for every model ----

# window_us: 200     # the longest that a request waits for others to join its batch
# max_batch: 64      # rows
# policy: adaptive   # waits only when that pays; fixed always waits out the window
# max_queue: 16384   # waiting requests on each worker, past which the answer is OVERLOADED
# math: reproducible # the same bits in any batch; blas sends every product to OpenBLAS
# assume_rows: false # true vouches that the first axis counts independent rows

# ---- Limits ----

# max_connections: 16384
# max_frame_mb: 256         # one request or reply
# max_queued_mb: 1024       # requests and replies held by one worker
# max_outstanding: 1024     # unanswered requests of one connection
# max_outstanding_mb: 16    # their size, with the replies not yet sent
# max_plans: 64             # compiled shapes kept for one model on one worker
# max_heads: 64             # that callers may name for one version of a model
# max_episodes: 65536
# max_episode_mb: 1024      # the state of all episodes
# auth_timeout_ms: 5000     # a client that has not given its token by then is dropped
# sequence_idle_ms: 300000  # a sequence of HTTP requests ends after this long without a step
# stall_timeout_ms: 10000   # a client that holds max_outstanding_mb, unread or half sent, is dropped after this
# drain_timeout_ms: 10000   # finishing accepted requests after SIGTERM

# max_model_mb: 4096        # a model's weights, and its tensors for one sample
# max_import_mb: 8192       # memory for reading one model file
# import_timeout_ms: 120000 # and the time for it
# max_unpacked_mb: 2048     # what a .keras archive unpacks to
# max_nodes: 1000000        # operators or layers in one model
# max_nesting: 32           # subgraphs, functions or models inside one another
# max_loop_trips: 1000000   # of a loop, and those inside it, in one sample
# max_constants_ms: 10000   # the estimated time to compute a model's constants
