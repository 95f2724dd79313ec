/* The slot and bank protocol of one team on one node: src/bcol/basesmuma/ring.[ch], driven as in
 * src/ml/exec/pipeline.c and steps.h. Names are those of the C code.
 *
 * Spin tries every interleaving of every sequence of FRAGMENTS fragments, one or two slots wide
 * and cut into calls in every way. It checks that each read finds the data of its own call,
 * fragment and stage, and that every rank finishes. A slot's data stands for small
 * data, or for the word that says where the buffer is; teams.pml covers the buffers.
 *
 * Memory is sequentially consistent, which release and acquire give to these accesses. Removing
 * one of them allows the reordering that it forbids. The network is left out: to this protocol it
 * is a fragment that stalls, and any fragment here may stall for any time. Signatures are exact
 * here; in C they are hashes, of which a flag holds 32 bits. At most 3 ranks, and a depth of 3. */

#define SLOTS (BANKS * PER_BANK)
#define STAGES 2

/* Compile with -DWITHOUT=NAME to remove one guard. */
#define BANK_CLAIM 1     /* sm_claim_bank waits for the bank's last readers */
#define MARK_END 2       /* ... until they are past the fragment that they read, not just at it */
#define EARLIER_CALLS 3  /* a flag vouches only for the rank's earlier calls */
#define FINISH_IN_ORDER 4
#define OWN_SLOTS 5      /* may_start waits for this rank's own fragment in the same slots */
#define STAMP_FRAGMENT 6
#define STAMP_SIGNATURE 7
#define STAGE_REACHED 8  /* a reader waits for its stage */
#define STAGE_PASSED 9   /* ... and takes a later one too */
#define FLAG_RELEASE 10
#define FLAG_ACQUIRE 11
#define DONE_RELEASE 12
#define SKIP 13          /* a wide fragment skips the rest of a bank that is too short */
#ifndef WITHOUT
#define WITHOUT 0
#endif
#define WITH(guard) (WITHOUT != guard)

/* With -DMISMATCH=1, rank 0 may make another call than the rest, after which they may hang. */
#ifndef MISMATCH
#define MISMATCH 0
#endif

/* ---- Plans: who reads whom at each stage. An owner also reads back what it wrote. ---- */

mtype = { FAN_OUT, FAN_IN, EXCHANGE, STRIPED };

typedef Fragment {
    mtype shape;
    byte root;
    bit wide, ends_call
};
Fragment plan[FRAGMENTS]; /* chosen by the first rank to get there, and cleared by the last */
byte finishers[FRAGMENTS];

#define WRITES(f, stage, owner) \
    (plan[f].shape == STRIPED || stage == 0 && \
     (plan[f].shape == EXCHANGE || (plan[f].shape == FAN_OUT) == (owner == plan[f].root)))
#define READS(f, stage, reader, owner) \
    (WRITES(f, stage, owner) && \
     (plan[f].shape != FAN_IN || reader == plan[f].root || reader == owner))

/* The fragment in flight at age c counts through the stages. Each has a write, a publish, and an await and a read for
 * every rank; the steps that a plan lacks are passed over. */
#define STAGE_STEPS (2 + 2 * RANKS)
#define END (STAGES * STAGE_STEPS)
#define STAGE(c) (step[c] / STAGE_STEPS)
#define KIND(c) (step[c] % STAGE_STEPS)
#define PEER(c) ((me + KIND(c) / 2) % RANKS)
#define IS_WRITE(c) (KIND(c) == 0)
#define IS_PUBLISH(c) (KIND(c) == 1)
#define IS_AWAIT(c) (KIND(c) >= 2 && KIND(c) % 2 == 0)
#define IS_READ(c) (KIND(c) >= 2 && KIND(c) % 2 == 1)
#define F(c) (oldest + c)
#define IN_PLAN(c) \
    (KIND(c) < 2 -> WRITES(F(c), STAGE(c), me) \
                  : READS(F(c), STAGE(c), me, PEER(c)) && (IS_READ(c) || PEER(c) != me))

/* ---- Shared memory ---- */

typedef Slot {
    byte signature, fragment, stage; /* the flag, which is one word; stages count from 1 */
    byte data[STAGES]
};
Slot slot[RANKS * SLOTS];
byte done[RANKS];

#define WIDTH(f) (1 + plan[f].wide)
#define AFTER(c) (at[c] + WIDTH(F(c)))
#define SLOT_OF(c, owner) slot[(owner) * SLOTS + at[c] % SLOTS]
#define VALUE(c) (16 * signature + F(c))

/* ---- One rank ---- */

#define THEIRS(c) SLOT_OF(c, PEER(c))
#define PUBLISHED(c) \
    ((THEIRS(c).signature == signature || !WITH(STAMP_SIGNATURE)) && \
     (THEIRS(c).fragment == at[c] || !WITH(STAMP_FRAGMENT)) && \
     (THEIRS(c).stage > (WITH(STAGE_REACHED) -> STAGE(c) : 0)) && \
     (THEIRS(c).stage <= STAGE(c) + 1 || WITH(STAGE_PASSED)))

#define NEXT (oldest + in_flight)
#define BANK_ROOM ((PER_BANK - next % PER_BANK) % PER_BANK)
#define CLAIMS (BANK_ROOM < (WITH(SKIP) -> WIDTH(NEXT) : 1))
#define START (CLAIMS -> next + BANK_ROOM : next)
#define MARK(rank) readers[START % SLOTS / PER_BANK * RANKS + rank]
#define KNOWN_FINISHED(rank) (known_done[rank] >= MARK(rank))
#define FINISHED(rank) (KNOWN_FINISHED(rank) || done[rank] >= MARK(rank))
#define SM_READY (!CLAIMS || !WITH(BANK_CLAIM) || FINISHED(0) && FINISHED(1) && FINISHED(RANKS - 1))
#define MAY_START \
    (in_flight < DEPTH && SM_READY && \
     (in_flight == 0 || START + WIDTH(NEXT) - at[0] <= SLOTS || !WITH(OWN_SLOTS)))

inline pass_over_absent_steps(c)
{
    do
    :: step[c] < END && !IN_PLAN(c) -> step[c]++
    :: else -> break
    od
}

inline choose_plan()
{
    if
    :: NEXT == FRAGMENTS || plan[NEXT].shape != 0
    :: else ->
        if
        :: plan[NEXT].shape = EXCHANGE
        :: plan[NEXT].shape = STRIPED
        :: plan[NEXT].shape = FAN_OUT; select(i : 0 .. RANKS - 1); plan[NEXT].root = i
        :: plan[NEXT].shape = FAN_IN; select(i : 0 .. RANKS - 1); plan[NEXT].root = i
        fi;
        if
        :: plan[NEXT].ends_call = true
        :: plan[NEXT].ends_call = false
        fi;
        if
        :: plan[NEXT].wide = false
        :: PER_BANK > 1 -> plan[NEXT].wide = true
        fi;
        i = 0
    fi
}

inline begin_call()
{
    if
    :: more
    :: else ->
        first_fragment = START;
        if
        :: signature = (signature > FRAGMENTS -> FRAGMENTS : 0) + NEXT + 1
        :: MISMATCH && me == 0 -> signature = FRAGMENTS + NEXT + 1
        fi
    fi
}

inline start_fragment()
{
    for (i : 0 .. RANKS - 1) {
        if /* sm_claim_bank */
        :: CLAIMS && !KNOWN_FINISHED(i) -> known_done[i] = done[i]
        :: else
        fi;
        if /* sm_add_reader */
        :: i != me && READS(NEXT, 0, i, me) ->
            MARK(i) = START + (WITH(MARK_END) -> WIDTH(NEXT) : 0)
        :: else
        fi
    }
    at[in_flight] = START;
    next = at[in_flight] + WIDTH(NEXT);
    more = !plan[NEXT].ends_call;
    pass_over_absent_steps(in_flight);
    in_flight++;
    i = 0
}

inline sm_publish(c)
{
    SLOT_OF(c, me).signature = signature;
    SLOT_OF(c, me).fragment = at[c];
    SLOT_OF(c, me).stage = STAGE(c) + 1
}

inline check_read(c)
{
    assert(THEIRS(c).data[STAGE(c)] == VALUE(c))
}

inline run_step(c)
{
    if
    :: IS_WRITE(c) ->
        SLOT_OF(c, me).data[STAGE(c)] = VALUE(c)
    :: IS_PUBLISH(c) -> sm_publish(c)
    :: IS_AWAIT(c) -> known_done[PEER(c)] = (WITH(EARLIER_CALLS) -> first_fragment : at[c])
    :: IS_READ(c) -> check_read(c)
    fi;
    step[c]++;
    pass_over_absent_steps(c);
    if
    :: step[c] == END && !WITH(FINISH_IN_ORDER) -> done[me] = AFTER(c)
    :: else
    fi
}

#define RUNS(c) (c < in_flight && step[c] < END)

/* A step, or one of the reorderings that a missing guard allows. */
inline advance(c)
{
    if
    :: d_step { RUNS(c) && (!IS_AWAIT(c) || PUBLISHED(c)) -> run_step(c) }
    :: d_step { !WITH(FLAG_RELEASE) && RUNS(c) && IS_WRITE(c) -> sm_publish(c) }
    :: d_step { !WITH(FLAG_ACQUIRE) && RUNS(c) && IS_AWAIT(c) -> check_read(c) }
    :: d_step { !WITH(DONE_RELEASE) && RUNS(0) && IS_READ(0) -> done[me] = AFTER(0) }
    fi
}

inline sm_finish()
{
    done[me] = AFTER(0);
    finishers[oldest]++;
    if
    :: finishers[oldest] == RANKS ->
        plan[oldest].shape = 0;
        plan[oldest].root = 0;
        plan[oldest].wide = 0;
        plan[oldest].ends_call = 0
    :: else
    fi;
    oldest++;
    in_flight--;
    for (i : 0 .. DEPTH - 1) {
        step[i] = step[i + 1];
        at[i] = at[i + 1]
    }
    i = 0
}

active [RANKS] proctype local_rank()
{
    byte me = _pid, i;
    byte oldest, in_flight, step[DEPTH + 1], at[DEPTH + 1]; /* the fragments in flight, oldest first */
    byte next; /* counts slots from 0, as does `at` */
    byte signature, first_fragment;
    bool more; /* the call has more fragments */
    byte known_done[RANKS], readers[BANKS * RANKS];

    atomic { choose_plan() }
    do
    :: atomic {
        NEXT < FRAGMENTS && (more || in_flight == 0) && MAY_START ->
        begin_call();
        d_step { start_fragment() }
        choose_plan()
    }
    :: advance(0)
    :: advance(1)
#if DEPTH > 2
    :: advance(2)
#endif
    :: d_step { in_flight > 0 && step[0] == END -> sm_finish() }
    :: oldest == FRAGMENTS -> break
    od
}
