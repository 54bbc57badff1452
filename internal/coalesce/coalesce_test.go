package coalesce

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestCallersShareOnlyARunThatBeganAfterTheyAsked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var group Group[string, string]
		file, runs := "before", 0
		answers := make(chan string, 20)
		ask := func() {
			answer, err := group.Do(t.Context(), "key", func() (string, error) {
				runs++
				defer time.Sleep(time.Second)
				return file, nil
			})
			assert.NoError(t, err)
			answers <- answer
		}
		go ask()
		synctest.Wait()
		file = "after"
		for range 19 {
			go ask()
		}
		require.Equal(t, "before", <-answers)
		for range 19 {
			require.Equal(t, "after", <-answers)
		}
		require.Equal(t, 2, runs)

		file = "later"
		ask()
		require.Equal(t, "later", <-answers)
		require.Empty(t, group.queues)
	})
}

func TestARunWaitsForCompanyOnlyAfterACrowd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var group Group[string, int]
		runs := 0
		ask := func() {
			_, err := group.Do(t.Context(), "key", func() (int, error) {
				runs++
				time.Sleep(time.Second)
				return 0, nil
			})
			assert.NoError(t, err)
		}
		started := time.Now()
		ask()
		ask()
		require.Equal(t, 2*time.Second, time.Since(started))

		for _, wanted := range []int{2, 1} {
			runs = 0
			for range 10 {
				go ask()
				time.Sleep(time.Millisecond)
			}
			time.Sleep(time.Minute)
			synctest.Wait()
			require.Equal(t, wanted, runs)
		}
	})
}

func TestFailuresAndCancellationsStayWithTheirCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var group Group[string, int]
		failure := errors.New("failed")
		for range 2 {
			go func() {
				_, err := group.Do(t.Context(), "key", func() (int, error) {
					time.Sleep(time.Minute)
					return 0, failure
				})
				assert.ErrorIs(t, err, failure)
			}()
			synctest.Wait()
		}
		one := func() (int, error) { return 1, nil }
		impatient, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := group.Do(impatient, "key", one)
		require.ErrorIs(t, err, context.DeadlineExceeded)

		for _, key := range []string{"another key", "key"} {
			answer, err := group.Do(t.Context(), key, one)
			require.NoError(t, err)
			require.Equal(t, 1, answer)
		}
	})
}
