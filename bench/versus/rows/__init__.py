"""One module for each kind of work."""

from bench.versus.rows import burst, chain, etcd, fan_out, hand_off, huge, queue, replicas, restart

ROWS = {
    module.ROW.name: module.ROW
    for module in (etcd, queue, chain, hand_off, burst, fan_out, huge, restart, replicas)
}
