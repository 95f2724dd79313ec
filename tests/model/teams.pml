/* Teams that are derived without communication, and the pool of buffers that they share:
 * src/bcol/basesmuma/arena.c and pool.c, and opening and closing in ring.c.
 *
 * Every rank opens, uses and closes each of TEAMS teams, in any order and interleaving of its own.
 * The use is a large broadcast from rank 0, which returns before its readers arrive. Spin checks
 * that each read finds its own team's data, that every rank finishes, and that nothing leaks: areas
 * return to the spares, and the pool does not grow past a buffer that nobody needs.
 *
 * banks.pml covers the ring inside an area, and the memory order of flags and of `done`. */

/* Compile with -DWITHOUT=NAME to remove one guard. */
#define TABLE_LOCK 1     /* looking for an area and claiming one are a single step */
#define LATE_JOINERS 2   /* an area lasts until all members have joined it */
#define HOLDERS 3        /* ... and until all have left */
#define ZEROING 4        /* the last to leave zeroes every `done` */
#define ZEROING_FIRST 5  /* ... before the area is a spare */
#define BUFFER_READERS 6 /* a buffer is in use until its readers have finished */
#define BUFFER_KEY 7     /* ... or its area has lost the team's key */
#define POOL_GROWS 8     /* the pool never waits for a buffer */
#ifndef WITHOUT
#define WITHOUT 0
#endif
#define WITH(guard) (WITHOUT != guard)

#define AREAS (TEAMS + 1)
#define KEY(team) ((team) + 1)
#define SPARE 0
#define UNFILED 255

/* ---- Shared memory ---- */

typedef Area {
    byte key, holders, awaited;
    byte flag, buffer; /* rank 0's slot; the flag's stamp names the team */
    bit done[RANKS]
};
Area area[AREAS];
byte data[TEAMS]; /* by buffer */

/* ---- Rank 0's pool: the latest use of each buffer ---- */

byte buffers, used_area[TEAMS], used_key[TEAMS];
byte closed[TEAMS]; /* by team; only for the checks */

#define READERS_FINISHED(b) (area[used_area[b]].done[1] && area[used_area[b]].done[RANKS - 1])
#define KEY_CHANGED(b) (area[used_area[b]].key != used_key[b])
#define MINE area[joined[team]]

inline find_area(wanted)
{
    i = 0;
    do
    :: i < AREAS && area[i].key != wanted -> i++
    :: else -> break
    od
}

inline claim_and_hold()
{
    if
    :: i == AREAS ->
        find_area(SPARE);
        area[i].key = KEY(team);
        area[i].awaited = (WITH(LATE_JOINERS) -> RANKS : 0)
    :: else
    fi;
    joined[team] = i;
    MINE.holders++;
    MINE.awaited = MINE.awaited - (MINE.awaited > 0);
    i = 0
}

inline sm_area_join()
{
#if WITH(TABLE_LOCK)
    d_step { find_area(KEY(team)); claim_and_hold() }
#else
    atomic { find_area(KEY(team)) }
    d_step { claim_and_hold() }
#endif
}

inline zero_rows()
{
    do
    :: d_step { i < RANKS && WITH(ZEROING) -> MINE.done[i] = 0; i++ }
    :: else -> break
    od;
    atomic { MINE.flag = 0; i = 0 }
}

inline sm_ring_close()
{
    d_step { /* sm_area_leave */
        MINE.holders--;
        last = MINE.awaited == 0 && (MINE.holders == 0 || !WITH(HOLDERS));
        MINE.key = (last -> (WITH(ZEROING_FIRST) -> UNFILED : SPARE) : MINE.key);
        closed[team]++
    }
    if
    :: last ->
        zero_rows();
        d_step { MINE.key = (WITH(ZEROING_FIRST) -> SPARE : MINE.key); last = false }
    :: else
    fi
}

/* Any free buffer may be the next in turn. Its area may be recycled between the two loads. */
inline sm_pool_take()
{
    do
    :: i == buffers && (WITH(POOL_GROWS) || buffers == 0) -> buffers++; break
    :: i == buffers && !WITH(POOL_GROWS) && buffers > 0 ->
        KEY_CHANGED(0) || READERS_FINISHED(0);
        i = 0
    :: i < buffers ->
        d_step { unneeded = closed[used_key[i] - 1] == RANKS; free = WITH(BUFFER_KEY) && KEY_CHANGED(i) }
        d_step { free = free || !WITH(BUFFER_READERS) || READERS_FINISHED(i); assert(free || !unneeded) }
        if
        :: free -> break
        :: !free || !unneeded && WITH(POOL_GROWS) -> i++
        fi
    od;
    atomic { used_area[i] = joined[team]; used_key[i] = KEY(team); free = false; unneeded = false }
}

inline broadcast()
{
    if
    :: me == 0 ->
        sm_pool_take();
        d_step { MINE.buffer = i; data[i] = KEY(team); i = 0 }
        MINE.flag = KEY(team)
    :: else ->
        MINE.flag == KEY(team);
        assert(data[MINE.buffer] == KEY(team))
    fi;
    MINE.done[me] = 1
}

active [RANKS] proctype rank()
{
    byte me = _pid, team, i;
    byte steps[TEAMS], joined[TEAMS]; /* each team's steps are to open, to use and to close */
    byte left = 3 * TEAMS;
    bool last, free, unneeded;

    do
    :: left > 0 ->
        atomic {
            if
            :: steps[0] < 3 -> team = 0
            :: steps[1] < 3 -> team = 1
#if TEAMS > 2
            :: steps[2] < 3 -> team = 2
#endif
            fi
        }
        if
        :: steps[team] == 0 -> sm_area_join()
        :: steps[team] == 1 -> broadcast()
        :: steps[team] == 2 -> sm_ring_close()
        fi;
        d_step { joined[team] = (steps[team] == 2 -> 0 : joined[team]); steps[team]++; left--; team = 0 }
    :: else -> break
    od
}

active proctype all_areas_return()
{
    byte i;
    timeout -> d_step {
        for (i : 0 .. AREAS - 1) {
            assert(area[i].key == SPARE || closed[0] + closed[1] + closed[TEAMS - 1] < 3 * RANKS)
        }
    }
}
