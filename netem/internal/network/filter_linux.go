package network

import (
	"encoding/binary"
	"fmt"
	"net"
	"slices"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"golang.org/x/sys/unix"
)

// Hosts send no IP options, so these fields lie at fixed offsets in a packet.
//
//	9          12       16            20            22                 33
//	protocol   source   destination   source port   destination port   TCP flags
const (
	protocolOffset    = 9
	sourceOffset      = 12
	destinationOffset = 16
	tcpOffset         = 20
	flagsOffset       = 33

	flagSYN = 0x02
	flagACK = 0x10
)

// keysPerMessage keeps each part of a large set within netlink's limits.
const keysPerMessage = 512

// hook is where a filter sees packets.
type hook struct {
	family nftables.TableFamily
	chain  *nftables.ChainHook
}

var (
	atSwitch = hook{nftables.TableFamilyBridge, nftables.ChainHookForward}
	atHost   = hook{nftables.TableFamilyIPv4, nftables.ChainHookInput}
)

// rule acts on the packets that have one of the keys of each of its fields.
type rule struct {
	fields []field
	action []expr.Any
}

type field struct {
	offset uint32
	keys   [][]byte
}

var drop = &expr.Verdict{Kind: expr.VerdictDrop}

func load(offset, length uint32) expr.Any {
	return &expr.Payload{DestRegister: 1, Base: expr.PayloadBaseNetworkHeader, Offset: offset, Len: length}
}

func between(from, to []*Host) rule {
	addresses := func(hosts []*Host) (keys [][]byte) {
		for _, host := range hosts {
			keys = append(keys, host.Address.AsSlice())
		}
		return keys
	}
	return rule{[]field{{sourceOffset, addresses(from)}, {destinationOffset, addresses(to)}}, []expr.Any{drop}}
}

func connectionKey(from, to *net.TCPAddr) []byte {
	key := slices.Concat(from.IP.To4(), to.IP.To4())
	return binary.BigEndian.AppendUint16(binary.BigEndian.AppendUint16(key, uint16(from.Port)), uint16(to.Port))
}

func ofConnections(keys [][]byte) rule { return rule{[]field{{sourceOffset, keys}}, []expr.Any{drop}} }

// onSYN acts on the packets that ask for a new connection.
func onSYN(action ...expr.Any) rule {
	return rule{action: append([]expr.Any{
		load(protocolOffset, 1), &expr.Cmp{Register: 1, Data: []byte{unix.IPPROTO_TCP}},
		load(flagsOffset, 1), &expr.Bitwise{SourceRegister: 1, DestRegister: 1, Len: 1, Mask: []byte{flagSYN | flagACK}, Xor: []byte{0}},
		&expr.Cmp{Register: 1, Data: []byte{flagSYN}},
	}, action...)}
}

func refusal() rule { return onSYN(&expr.Reject{Type: unix.NFT_REJECT_TCP_RST}) }

// synsFrom drops the SYNs that come in on a device.
func synsFrom(device int) rule {
	return onSYN(&expr.Meta{Key: expr.MetaKeyIIF, Register: 1},
		&expr.Cmp{Register: 1, Data: binary.NativeEndian.AppendUint32(nil, uint32(device))}, drop)
}

// addFilter puts rules into effect in a namespace, all at one moment. They get an
// nftables table of their own, so filters overlap without knowing of each other.
func (n *Network) addFilter(space *namespace, at hook, rules ...rule) (remove func() error, err error) {
	conn, err := nftables.New(nftables.WithNetNSFd(int(space.file)))
	if err != nil {
		return nil, err
	}
	table := conn.AddTable(&nftables.Table{Family: at.family, Name: fmt.Sprint("fault", n.serial.Add(1))})
	chain := conn.AddChain(&nftables.Chain{
		Table: table, Name: "filter", Type: nftables.ChainTypeFilter, Hooknum: at.chain, Priority: nftables.ChainPriorityFilter,
	})
	var compiled []*nftables.Rule
	for i, r := range rules {
		var steps []expr.Any
		for j, f := range r.fields {
			set := &nftables.Set{Table: table, Name: fmt.Sprintf("rule%d-field%d", i, j), KeyType: nftables.SetDatatype{Bytes: uint32(len(f.keys[0]))}}
			if err := addSet(conn, set, f.keys); err != nil {
				return nil, explainFilter(err)
			}
			steps = append(steps, load(f.offset, set.KeyType.Bytes), &expr.Lookup{SourceRegister: 1, SetName: set.Name, SetID: set.ID})
		}
		compiled = append(compiled, &nftables.Rule{Table: table, Chain: chain, Exprs: append(steps, r.action...)})
	}
	for _, r := range compiled {
		conn.AddRule(r)
	}
	return func() error {
		conn.DelTable(table)
		return conn.Flush()
	}, explainFilter(conn.Flush())
}

func addSet(conn *nftables.Conn, set *nftables.Set, keys [][]byte) error {
	err := conn.AddSet(set, nil)
	for part := range slices.Chunk(keys, keysPerMessage) {
		var elements []nftables.SetElement
		for _, key := range part {
			elements = append(elements, nftables.SetElement{Key: key})
		}
		if err == nil {
			err = conn.SetAddElements(set, elements)
		}
		if err == nil && len(part) == keysPerMessage {
			err = conn.Flush()
		}
	}
	return err
}

func explainFilter(err error) error {
	if err != nil {
		return fmt.Errorf("%w; faults need a kernel with nftables, so try `modprobe nf_tables`", err)
	}
	return nil
}
