package anyplace

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/past/backup/place"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/backup/place/placetest"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/parallel"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
)

const writerVariable = "OVNDB_TEST_WRITE_TO"

var megabytes = bytes.Repeat([]byte("12345678"), 1<<18)

func TestMain(m *testing.M) {
	if config := os.Getenv(writerVariable); config != "" {
		log.Fatal(writeUntilKilled(config))
	}
	os.Exit(m.Run())
}

func writeUntilKilled(text string) error {
	var config place.Config
	if err := json.Unmarshal([]byte(text), &config); err != nil {
		return err
	}
	p, err := Open(config)
	for err == nil {
		name := rand.Text()
		if err = p.Put(context.Background(), name, megabytes); err == nil {
			fmt.Println(name)
		}
	}
	return err
}

func forKinds(t *testing.T, kinds []place.Kind, test func(*testing.T, *placetest.Server, place.Place)) {
	for _, kind := range kinds {
		t.Run(string(kind), func(t *testing.T) {
			server := placetest.Start(t, kind, placetest.Options{})
			test(t, server, open(t, server.Config))
		})
	}
}

func open(t *testing.T, config place.Config) place.Place {
	p, err := Open(config)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, p.Close()) })
	return p
}

// put stores objects that hold their own names.
func put(t *testing.T, p place.Place, names ...string) {
	t.Helper()
	for _, name := range names {
		require.NoError(t, p.Put(t.Context(), name, []byte(name)))
	}
}

func get(t *testing.T, p place.Place, name string) []byte {
	t.Helper()
	data, err := p.Get(t.Context(), name, place.MaxSize)
	require.NoError(t, err)
	return data
}

func getError(ctx context.Context, p place.Place, name string) error {
	_, err := p.Get(ctx, name, place.MaxSize)
	return err
}

func list(t *testing.T, p place.Place, prefix string) (names []string) {
	t.Helper()
	for object, err := range p.List(t.Context(), prefix) {
		require.NoError(t, err)
		names = append(names, object.Name)
	}
	slices.Sort(names)
	return names
}

func listError(ctx context.Context, p place.Place, prefix string) error {
	for _, err := range p.List(ctx, prefix) {
		if err != nil {
			return err
		}
	}
	return nil
}

// failure returns why a place cannot be opened or read, which must never pass for a missing object.
func failure(t *testing.T, config place.Config) error {
	t.Helper()
	p, err := Open(config)
	if err == nil {
		defer p.Close()
		err = getError(t.Context(), p, "a")
	}
	assert.NotErrorIs(t, err, fs.ErrNotExist)
	return err
}

func TestObjectsComeBackWithinTheLimit(t *testing.T) {
	largest := make([]byte, place.MaxSize)
	rand.Read(largest)
	forKinds(t, placetest.Kinds, func(t *testing.T, _ *placetest.Server, p place.Place) {
		for name, data := range map[string][]byte{"empty": {}, "a/b/c=d@e:f": []byte("text"), "largest": largest} {
			require.NoError(t, p.Put(t.Context(), name, data))
			got, err := p.Get(t.Context(), name, int64(len(data)))
			require.NoError(t, err)
			assert.True(t, bytes.Equal(data, got), name)
			_, err = p.Get(t.Context(), name, int64(len(data))-1)
			assert.ErrorIs(t, err, place.ErrTooLarge)
			for object, err := range p.List(t.Context(), name) {
				require.NoError(t, err)
				assert.EqualValues(t, len(data), object.Size)
			}
		}
		assert.Equal(t, []string{"a/b/c=d@e:f", "empty", "largest"}, list(t, p, ""))
		assert.ErrorIs(t, p.Put(t.Context(), "larger", append(largest, 0)), place.ErrTooLarge)
		for _, missing := range []string{"x", "x/y", "a/b", "empty/x"} {
			assert.ErrorIs(t, getError(t.Context(), p, missing), fs.ErrNotExist, missing)
		}
	})
}

func TestOneOfManyWritersGetsANameAndKeepsIt(t *testing.T) {
	forKinds(t, placetest.Kinds, func(t *testing.T, _ *placetest.Server, p place.Place) {
		for round := range 5 {
			name := fmt.Sprint(round, "/a/b")
			errs := parallel.Map([]byte{0, 1, 2, 3, 4, 5}, func(writer byte) error { return p.Put(t.Context(), name, []byte{writer}) })

			assert.ErrorIs(t, p.Put(t.Context(), name, []byte{9}), fs.ErrExist)
			winner := get(t, p, name)[0]
			for writer, err := range errs {
				if writer == int(winner) {
					assert.NoError(t, err)
				} else {
					assert.ErrorIs(t, err, fs.ErrExist)
				}
			}
		}
	})
}

func TestListingGoesByPrefixAndAllowsDeleting(t *testing.T) {
	forKinds(t, placetest.Kinds, func(t *testing.T, server *placetest.Server, p place.Place) {
		put(t, p, "a/b/1", "a/b/2", "a/bc", "a/c", "ab")
		neighbour := server.Config
		neighbour.Path += "2"
		put(t, open(t, neighbour), "a/x")

		assert.Equal(t, []string{"a/b/1", "a/b/2", "a/bc", "a/c", "ab"}, list(t, p, "a"))
		assert.Equal(t, []string{"a/b/1", "a/b/2", "a/bc"}, list(t, p, "a/b"))
		assert.Equal(t, []string{"a/b/1", "a/b/2"}, list(t, p, "a/b/"))
		assert.Empty(t, list(t, p, "x/y/"))
		assert.Empty(t, list(t, p, "ab/"))

		for object, err := range p.List(t.Context(), "a/") {
			require.NoError(t, err)
			assert.NoError(t, p.Delete(t.Context(), object.Name))
			assert.NoError(t, p.Delete(t.Context(), object.Name))
		}
		assert.Equal(t, []string{"ab"}, list(t, p, ""))
		assert.NoDirExists(t, server.Objects+"/a")
	})
}

func TestLongListingIsWholeOrSaysThatItIsNot(t *testing.T) {
	forKinds(t, placetest.Kinds, func(t *testing.T, server *placetest.Server, p place.Place) {
		want := []string{"many/0"}
		put(t, p, want...)
		for i := range 2100 {
			want = append(want, fmt.Sprintf("many/%04d", i))
			testenv.WriteFile(t, filepath.Join(server.Objects, want[i+1]), "")
		}

		assert.Equal(t, want, list(t, p, ""))

		ctx, cancel := context.WithCancel(t.Context())
		var last error
		for _, last = range p.List(ctx, "") {
			cancel()
		}
		cancel()
		assert.ErrorIs(t, last, context.Canceled)
		for _, err := range p.List(t.Context(), "") {
			assert.NoError(t, err)
			break
		}
	})
}

func TestInvalidNamesAreNeitherSentNorListed(t *testing.T) {
	forKinds(t, placetest.Kinds, func(t *testing.T, server *placetest.Server, p place.Place) {
		put(t, p, "a")
		for _, foreign := range []string{".hidden", "with space"} {
			testenv.WriteFile(t, filepath.Join(server.Objects, foreign), "")
		}
		outside := testenv.WriteFile(t, filepath.Join(server.Objects, "../outside"), "")

		assert.Equal(t, []string{"a"}, list(t, p, ""))
		assert.ErrorContains(t, p.Put(t.Context(), "../new", nil), "not a valid name")
		assert.ErrorContains(t, getError(t.Context(), p, "../outside"), "not a valid name")
		assert.ErrorContains(t, p.Delete(t.Context(), "../outside"), "not a valid name")
		assert.ErrorContains(t, listError(t.Context(), p, "../"), "not a valid name")
		assert.FileExists(t, outside)
	})
}

func TestKilledWriterLeavesOnlyWholeObjects(t *testing.T) {
	forKinds(t, placetest.Kinds, func(t *testing.T, server *placetest.Server, p place.Place) {
		config, err := json.Marshal(server.Config)
		require.NoError(t, err)
		acknowledged := make([]string, 5)
		for round := range acknowledged {
			writer := exec.Command(os.Args[0])
			writer.Env, writer.Stderr = append(os.Environ(), writerVariable+"="+string(config)), os.Stderr
			names, err := writer.StdoutPipe()
			require.NoError(t, err)
			require.NoError(t, writer.Start())
			_, err = fmt.Fscanln(names, &acknowledged[round])
			time.Sleep(time.Duration(round*round) * time.Millisecond)
			require.NoError(t, writer.Process.Kill())
			require.ErrorContains(t, writer.Wait(), "killed")
			require.NoError(t, err)
		}

		names := list(t, p, "")
		assert.Subset(t, names, acknowledged)
		for _, name := range names {
			assert.True(t, bytes.Equal(megabytes, get(t, p, name)), name)
		}
	})
}

func TestFullDiskIsNamedAndLeavesNoPartOfAnObject(t *testing.T) {
	testenv.NeedRoot(t)
	for _, kind := range placetest.Kinds {
		t.Run(string(kind), func(t *testing.T) {
			disk := testenv.Dir(t)
			require.NoError(t, syscall.Mount("tmpfs", disk, "tmpfs", 0, "size=1500k"))
			t.Cleanup(func() { assert.NoError(t, syscall.Unmount(disk, syscall.MNT_DETACH)) })
			p := open(t, placetest.Start(t, kind, placetest.Options{Dir: disk}).Config)

			assert.ErrorIs(t, p.Put(t.Context(), "large", megabytes), place.ErrFull)

			assert.Empty(t, list(t, p, ""))
			assert.NoError(t, p.Put(t.Context(), "large", megabytes[:1<<20]))
		})
	}
}

func TestCallsEndWhileTheServerHangsOrIsDownAndWorkAfterwards(t *testing.T) {
	forKinds(t, []place.Kind{place.S3, place.SFTP}, func(t *testing.T, server *placetest.Server, p place.Place) {
		put(t, p, "a")

		resume := server.Pause()
		for _, call := range []func(context.Context) error{
			func(ctx context.Context) error { return p.Put(ctx, "b", megabytes) },
			func(ctx context.Context) error { return getError(ctx, p, "a") },
			func(ctx context.Context) error { return listError(ctx, p, "") },
			func(ctx context.Context) error { return p.Delete(ctx, "c") },
		} {
			ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
			start := time.Now()
			assert.ErrorIs(t, call(ctx), context.DeadlineExceeded)
			assert.Less(t, time.Since(start), 3*time.Second)
			cancel()
		}
		resume()
		put(t, p, "d")

		server.Restart()
		put(t, p, "e")

		server.Stop()
		assert.ErrorContains(t, p.Put(t.Context(), "f", nil), "cannot reach the server")
		server.Restart()
		// A Put that has timed out may have reached the server all the same, but only whole.
		want := []string{"a", "d", "e"}
		if late, err := p.Get(t.Context(), "b", place.MaxSize); err == nil {
			assert.Len(t, late, len(megabytes))
			want = []string{"a", "b", "d", "e"}
		}
		assert.Equal(t, want, list(t, p, ""))
	})
}

func TestServerRunsBehindAPrefixOnAChosenAddress(t *testing.T) {
	for _, kind := range []place.Kind{place.S3, place.SFTP} {
		server := placetest.Start(t, kind, placetest.Options{Host: "127.0.0.2", Prefix: []string{"nice"}, PlainHTTP: true})

		put(t, open(t, server.Config), "a")

		assert.Contains(t, server.Config.Host+server.Config.Endpoint, "127.0.0.2")
		assert.Equal(t, "a", testenv.ReadFile(t, server.Objects+"/a"))
	}
}

func TestAddedObjectsAreDeletedTogether(t *testing.T) {
	forKinds(t, placetest.Kinds, func(t *testing.T, _ *placetest.Server, p place.Place) {
		for _, name := range []string{"a/n1@x/1", "a/n1@x/2", "b/3"} {
			require.NoError(t, p.Add(t.Context(), name, []byte(name)))
		}

		require.NoError(t, p.Delete(t.Context(), "a/n1@x/1", "absent", "a/n1@x/2"))

		assert.Equal(t, []string{"b/3"}, list(t, p, ""))
		assert.Equal(t, "b/3", string(get(t, p, "b/3")))
	})
}
