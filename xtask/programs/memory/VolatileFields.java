// Two threads write neighbouring volatile fields of an object. One takes both neighbours, so alignment does not matter.
public class VolatileFields {
    volatile long before, middle, after;

    static final class Holder { long[] gap = new long[32]; VolatileFields fields = new VolatileFields(); }

    public static void main(String[] args) throws InterruptedException {
        VolatileFields one = new Holder().fields, other = args.length > 0 ? new Holder().fields : one;
        Thread outer = new Thread(() -> { for (long i = 0; i < 15_000_000; i++) { one.before = i; one.after = i; } });
        Thread inner = new Thread(() -> { for (long i = 0; i < 30_000_000; i++) other.middle = i; });
        outer.start();
        inner.start();
        outer.join();
        inner.join();
    }
}
