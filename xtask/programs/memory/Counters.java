// Small atomic objects that are allocated one after another share lines, though each has one thread.
import java.util.concurrent.atomic.AtomicLong;

public class Counters {
    public static void main(String[] args) throws InterruptedException {
        AtomicLong[] all = new AtomicLong[64];
        for (int i = 0; i < all.length; i++) all[i] = new AtomicLong();
        int gap = args.length > 0 ? 16 : 1;
        AtomicLong before = all[32 - gap], middle = all[32], after = all[32 + gap];
        Thread outer = new Thread(() -> { for (int i = 0; i < 20_000_000; i++) { before.incrementAndGet(); after.incrementAndGet(); } });
        Thread inner = new Thread(() -> { for (int i = 0; i < 40_000_000; i++) middle.incrementAndGet(); });
        outer.start();
        inner.start();
        outer.join();
        inner.join();
    }
}
