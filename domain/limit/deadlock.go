package limit

import "slices"

// Waiter is a turn that limited calls wait for, with the lanes that it needs.
type Waiter struct {
	Turn
	Lanes []*Lane
}

// Deadlocked returns a turn that must be admitted past its limit, if there is one. Say that a call of f waits
// for a call of g, while a call of g waits for a call of f, and both functions are full. No holder can end before
// one of those children has run, so letting one in puts no more to work than the limit allows.
func Deadlocked(waiters []Waiter) (_ Turn, found bool) {
	stuck := slices.Clone(waiters)
	for {
		before := len(stuck)
		stuck = stillStuck(stuck)
		if len(stuck) == before {
			break
		}
	}
	for _, waiter := range stuck {
		if !slices.ContainsFunc(waiter.Lanes, (*Lane).atRate) {
			return waiter.Turn, true
		}
	}
	return Turn{}, false
}

// stillStuck keeps the waiters that are held up only by callers of waiters, and whose own callers hold up a waiter in turn.
func stillStuck(waiters []Waiter) []Waiter {
	waiting := map[string]bool{}
	for _, waiter := range waiters {
		for _, above := range waiter.Above {
			waiting[above] = true
		}
	}
	// jammed says of each full lane whether all its holders wait.
	jammed := map[*Lane]bool{}
	waiters = slices.DeleteFunc(waiters, func(waiter Waiter) bool {
		lacking := slices.DeleteFunc(slices.Clone(waiter.Lanes), func(lane *Lane) bool { return !lane.lacksPlace(waiter.Turn) })
		for _, lane := range lacking {
			if _, known := jammed[lane]; !known {
				jammed[lane] = lane.heldOnlyBy(waiting)
			}
		}
		return len(lacking) == 0 || slices.ContainsFunc(lacking, func(lane *Lane) bool { return !jammed[lane] })
	})
	inTheWay := map[string]bool{}
	for lane, isJammed := range jammed {
		for holder := range lane.working {
			inTheWay[holder] = inTheWay[holder] || isJammed
		}
	}
	return slices.DeleteFunc(waiters, func(waiter Waiter) bool {
		return !slices.ContainsFunc(waiter.Above, func(above string) bool { return inTheWay[above] })
	})
}

func (l *Lane) heldOnlyBy(calls map[string]bool) bool {
	for holder := range l.working {
		if !calls[holder] {
			return false
		}
	}
	return true
}
