package quota_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/internal/quota"
)

const mebibyte = 1 << 20

func open(t *testing.T, limits ...*quota.Limit) (context.Context, *quota.Account) {
	account := new(quota.Account)
	account.Open(limits...)
	return quota.With(t.Context(), account), account
}

func read(ctx context.Context, size int) error {
	_, err := quota.ReadLog(ctx, func() (struct{}, int, error) { return struct{}{}, size, nil })
	return err
}

func TestAFullNodeStopsOnlyNewLargeAnswers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		node := quota.NewLimit(32 * mebibyte)
		begun, account := open(t, quota.NewLimit(32*mebibyte), node)
		require.NoError(t, read(begun, 12*mebibyte))
		export, _ := open(t, quota.NewLimit(32*mebibyte), node)
		require.NoError(t, read(export, 100*mebibyte), "any one request fits")

		late, _ := open(t, quota.NewLimit(32*mebibyte), node)
		require.NoError(t, read(late, 1000))
		require.ErrorIs(t, read(late, 8*mebibyte), fault.Overloaded)
		require.ErrorIs(t, quota.Cover(late, 8*mebibyte), fault.Overloaded)
		require.NoError(t, read(begun, 8*mebibyte), "an answer that has begun can finish")
		require.NoError(t, read(t.Context(), 8*mebibyte), "a reactor has no quota")

		waited := make(chan error)
		go func() { waited <- read(late, 16*mebibyte) }()
		synctest.Wait()
		account.Release()
		require.NoError(t, <-waited)
	})
}

func TestAPatientReaderWaitsOnAndKeepsNothingIfItsPageHasGone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		node := quota.NewLimit(32 * mebibyte)
		full, holder := open(t, node)
		require.NoError(t, quota.Cover(full, 40*mebibyte))

		patient, account := open(t, node)
		account.Patient = true
		size := 8 * mebibyte
		waited := make(chan error, 1)
		go func() {
			_, err := quota.Read(patient, func() (struct{}, int, error) {
				found := size
				size = 0
				return struct{}{}, found, nil
			})
			waited <- err
		}()
		time.Sleep(time.Hour)
		require.Empty(t, waited)
		holder.Release()
		require.NoError(t, <-waited)
		require.NoError(t, quota.Cover(full, 40*mebibyte), "all of the limit is free")
	})
}

func TestCopiesAreChargedButLeaveASmallAnswerFree(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		node := quota.NewLimit(32 * mebibyte)
		readCopied := func(size int) error {
			ctx, account := open(t, node)
			account.Copies = 3
			return read(ctx, size)
		}
		require.NoError(t, readCopied(4*mebibyte))
		require.NoError(t, readCopied(4*mebibyte))
		require.ErrorIs(t, readCopied(4*mebibyte), fault.Overloaded)
		require.NoError(t, readCopied(64<<10))
	})
}

func TestRequestsThatReadManyPagesNeverWaitForEachOtherInACircle(t *testing.T) {
	for name, burst := range map[string]struct {
		callers, requestsOfEach int
		pages                   []int
		cover                   int
	}{
		"of one caller":           {callers: 1, requestsOfEach: 12, pages: []int{5 * mebibyte, 5 * mebibyte, 5 * mebibyte}},
		"of many callers":         {callers: 40, requestsOfEach: 1, pages: []int{mebibyte, 2 * mebibyte, 2 * mebibyte, 8 * mebibyte}},
		"that then cover a value": {callers: 1, requestsOfEach: 12, pages: []int{mebibyte, 16 * mebibyte}, cover: 24 * mebibyte},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				node := quota.NewLimit(128 * mebibyte)
				var requests errgroup.Group
				for range burst.callers {
					caller := quota.NewLimit(64 * mebibyte)
					for range burst.requestsOfEach {
						requests.Go(func() error {
							ctx, account := open(t, caller, node)
							defer account.Release()
							for _, size := range burst.pages {
								if err := read(ctx, size); err != nil {
									return err
								}
								time.Sleep(time.Millisecond) // The others read their page meanwhile.
							}
							return quota.Cover(ctx, burst.cover)
						})
					}
				}
				require.NoError(t, requests.Wait())
			})
		})
	}
}

func TestSlowReadersLeaveWhatTheyDoNotHoldToOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		caller := quota.NewLimit(64 * mebibyte)
		readTwo := func(size int) (*quota.Account, error) {
			ctx, account := open(t, caller)
			require.NoError(t, read(ctx, size))
			return account, read(ctx, size)
		}
		var slow []*quota.Account
		for range 6 {
			account, err := readTwo(6 * mebibyte)
			require.NoError(t, err)
			slow = append(slow, account)
		}
		_, err := readTwo(100 << 10)
		require.NoError(t, err, "a small answer fits beside them")
		_, err = readTwo(7 * mebibyte)
		require.ErrorIs(t, err, fault.Overloaded)

		for name, ended := range map[string]*quota.Account{"the first": slow[0], "the one that got the last room": slow[5]} {
			time.AfterFunc(time.Second, ended.Release)
			_, err = readTwo(6 * mebibyte)
			require.NoError(t, err, "it waits for %s", name)
		}
	})
}
