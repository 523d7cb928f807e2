package process

import (
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
)

func TestAvailableMemoryIsTheLeastOfTheHostsAndTheContainers(t *testing.T) {
	for name, c := range map[string]struct {
		cgroup map[string]string
		want   int64
	}{
		"a host":       {nil, 8 << 20},
		"no limit":     {map[string]string{"memory.max": "max\n", "memory.stat": "anon 100\n"}, 8 << 20},
		"a limit":      {map[string]string{"memory.max": "5000\n", "memory.stat": "inactive_anon 7\nanon 1000\nfile 3000\n"}, 4000},
		"a high limit": {map[string]string{"memory.max": "999999999\n", "memory.stat": "anon 1000\n"}, 8 << 20},
		"cgroup v1":    {map[string]string{"memory/memory.limit_in_bytes": "5000\n", "memory/memory.stat": "total_rss 2000\n"}, 3000},
	} {
		root := fstest.MapFS{"proc/meminfo": {Data: []byte("MemTotal:  16384 kB\nMemFree:  1 kB\nMemAvailable:   8192 kB\n")}}
		for file, text := range c.cgroup {
			root["sys/fs/cgroup/"+file] = &fstest.MapFile{Data: []byte(text)}
		}

		assert.Equal(t, c.want, availableMemory(root), name)
	}
	assert.Positive(t, AvailableMemory())
}
