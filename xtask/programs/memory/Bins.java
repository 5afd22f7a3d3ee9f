// Threads count in alternate elements of one plain array.
public class Bins {
    static void count(long[] bins, int first, int step) {
        int seed = first;
        for (int i = 0; i < 150_000_000; i++) {
            seed = seed * 1664525 + 1013904223;
            bins[first + (seed >>> 26) * step]++;
        }
    }

    public static void main(String[] args) throws InterruptedException {
        long[] bins = new long[256];
        boolean padded = args.length > 0;
        Thread one = new Thread(() -> count(bins, 16, padded ? 1 : 2));
        Thread other = new Thread(() -> count(bins, padded ? 128 : 17, padded ? 1 : 2));
        one.start();
        other.start();
        one.join();
        other.join();
    }
}
