/* The least that checking a capture can cost: read each frame with libpcap, and take its CRC-32. */
#include <isa-l/crc.h>
#include <pcap/pcap.h>

int main(int argc, char **argv)
{
    char reason[PCAP_ERRBUF_SIZE] = "Usage: bare-loop FILE";
    pcap_t *pcap = argc == 2 ? pcap_open_offline(argv[1], reason) : NULL;
    if (!pcap) {
        fprintf(stderr, "%s\n", reason);
        return 2;
    }
    struct pcap_pkthdr *header;
    const unsigned char *frame;
    uint32_t sum = 0;
    while (pcap_next_ex(pcap, &header, &frame) == 1)
        sum += crc32_gzip_refl(0, frame, header->caplen);
    pcap_close(pcap);
    printf("%08x\n", sum);
    return 0;
}
