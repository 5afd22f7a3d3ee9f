// A synchronized method does the work.
// Cause: lock Monitor.store
public class Monitor {
    static long total;

    static long digest(long x) {
        for (int i = 0; i < 20000; i++)
            x = x * 6364136223846793005L + (x >>> 7);
        return x;
    }

    static void store(boolean fixed) {
        long early = fixed ? digest(1) : 0;
        synchronized (Monitor.class) {
            total += fixed ? early : digest(1);
        }
    }

    public static void main(String[] args) {
        for (int t = 0; t < 4; t++)
            new Thread(() -> {
                for (int i = 0; i < 10000; i++)
                    store(args.length > 0);
            }).start();
    }
}
