# Unlike the image's own entrypoint, this gives Tallyflow a role that is no superuser, and needs no writable root.
set -eu
if [ ! -d "$PGDATA" ]; then
    # Made aside and then moved, so that a pod killed halfway starts afresh.
    rm -rf "$PGDATA.new"
    initdb --pgdata="$PGDATA.new" --username=postgres --auth=reject --encoding=UTF8 --locale=C --data-checksums
    echo 'host all all all scram-sha-256' >"$PGDATA.new/pg_hba.conf"
    printf '%s\n' \
        "CREATE ROLE $PGUSER LOGIN CREATEROLE PASSWORD '$PGPASSWORD'" \
        "CREATE DATABASE $PGUSER OWNER $PGUSER" |
        postgres --single -D "$PGDATA.new" -c exit_on_error=on postgres
    mv "$PGDATA.new" "$PGDATA"
fi
# The kubelet opens the volume to the pod's group at every mount, which Postgres refuses.
chmod 0700 "$PGDATA"
exec postgres -c 'listen_addresses=*' -c unix_socket_directories= -c jit=off
