# Runs a command as ranks 0 and 1 on two simulated hosts:
#   unshare --map-root-user --net --mount sh two_hosts.sh DIRECTORY COMMAND...
# Each host has its own network namespace and host name, and sees only
# DIRECTORY/RANK, mounted at DIRECTORY. One veth pair connects the two.
set -eu
directory=$1
shift

mount -t tmpfs tmpfs /run
ip netns add host0
ip netns add host1
ip link add name eth0 netns host0 type veth peer name eth0 netns host1

for rank in 0 1; do
    RANK=$rank WORLD_SIZE=2 MASTER_ADDR=192.0.2.1 MASTER_PORT=29500 \
        GLOO_SOCKET_IFNAME=eth0 TMPDIR=$directory \
        nsenter --net=/run/netns/host$rank unshare --mount --uts sh -euc '
            ip address add "192.0.2.$((RANK + 1))/24" dev eth0
            ip link set dev eth0 up
            ip link set dev lo up
            hostname "host$RANK"
            mount --bind "$0/$RANK" "$0"
            exec "$@"
        ' "$directory" "$@" &
    process_ids="${process_ids-} $!"
done
for process_id in $process_ids; do
    wait "$process_id"
done
