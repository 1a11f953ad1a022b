ib_write_bw ib_write_lat: main.c
	gcc -o $@ $< $(LDFLAGS) -Wl,--no-as-needed -libverbs -lrdmacm -libumad -lpci
