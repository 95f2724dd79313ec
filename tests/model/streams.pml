/* A long block of a v-call between local ranks: src/ml/exec/vcall_stream.c.
 *
 * Two ranks exchange LENGTH pieces through windows of WINDOW pieces, perhaps in place. A sender may
 * offer its buffer instead, a pull may fail at any piece, and a sender's call may fail at any time.
 * Either way the program then overwrites the buffer. Spin checks that a call which succeeds has its
 * peer's data, and that without a failure both finish.
 *
 * Memory is sequentially consistent, which release and acquire give to the counters. */

/* Compile with -DWITHOUT=NAME to remove one guard. */
#define WINDOW_ROOM 1  /* a sender fills its window only as far as the receiver has emptied it */
#define SENT_FIRST 2   /* in place, a piece lands only where this rank's own has been sent */
#define PULL_APART 3   /* ... and so is never pulled */
#define OFFER_HELD 4   /* a sender that has made an offer waits until the block has been read */
#define WITHDRAWAL 5   /* a receiver looks for a withdrawal after each pull */
#define DECLINING 6    /* a receiver that cannot pull says so */
#ifndef WITHOUT
#define WITHOUT 0
#endif
#define WITH(guard) (WITHOUT != guard)

#define DATA(rank, piece) (1 + (rank) * LENGTH + (piece))
#define GARBAGE 0

typedef Rank {
    byte source[LENGTH], window[WINDOW];
    byte written, read;
    bool published, offered, declined, withdrawn, failed
};
Rank ranks[2];

#define MINE ranks[me]
#define PEERS ranks[1 - me]
#define PULLING (PEERS.offered && !PEERS.declined)

inline land()
{
    d_step {
        assert(piece == DATA(1 - me, received));
        MINE.source[received] = (in_place -> piece : MINE.source[received]);
        received++;
        piece = 0
    }
    PEERS.read = received
}

active [2] proctype rank()
{
    byte me = _pid, sent, received, piece, i;
    bool in_place, offering;

    atomic {
        for (i : 0 .. LENGTH - 1) { MINE.source[i] = DATA(me, i) }
        if
        :: in_place = true
        :: offering = true
        :: skip
        fi;
        MINE.offered = offering;
        MINE.published = true
    }
    do
    :: sent == LENGTH && received == LENGTH -> break

    /* follow_offer */
    :: offering && sent < LENGTH && (MINE.declined || MINE.read > sent || !WITH(OFFER_HELD)) ->
        offering = !MINE.declined;
        sent = (WITH(OFFER_HELD) -> MINE.read : LENGTH)

    /* fill_window */
    :: !offering && sent < LENGTH && (sent < MINE.read + WINDOW || !WITH(WINDOW_ROOM)) ->
        MINE.window[sent % WINDOW] = MINE.source[sent];
        d_step { sent++; MINE.written = sent }

    /* pull */
    :: PEERS.published && received < LENGTH && PULLING ->
        if
        :: !in_place || !WITH(PULL_APART) ->
            piece = PEERS.source[received];
            if
            :: PEERS.withdrawn && WITH(WITHDRAWAL) -> piece = 0; PEERS.declined = true
            :: else -> land()
            fi
        :: WITH(DECLINING) -> PEERS.declined = true
        :: !WITH(DECLINING) -> PEERS.failed; break
        fi

    /* stream_receive */
    :: PEERS.published && !PULLING && received < PEERS.written &&
       (!in_place || received < sent || !WITH(SENT_FIRST)) ->
        piece = PEERS.window[received % WINDOW];
        land()

    /* vcall_withdraw: after a timeout, or once the watchdog has told of the peer's failure. */
    :: (FAILURES && me == 0) || PEERS.failed ->
        MINE.withdrawn = offering;
        MINE.failed = true;
        break
    od;
    for (i : 0 .. LENGTH - 1) { MINE.source[i] = GARBAGE }
}
