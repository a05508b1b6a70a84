<?xml version="1.0" encoding="utf-8"?>
<!-- From Android 12 on, an app may load only those of the vendor's libraries that it lists. -->
<manifest xmlns:android="http://schemas.android.com/apk/res/android">
  <application>
    <uses-native-library android:name="libOpenCL.so" android:required="false" />
    <uses-native-library android:name="libOpenCL-pixel.so" android:required="false" />
    <uses-native-library android:name="libOpenCL-car.so" android:required="false" />
    <uses-native-library android:name="libGLES_mali.so" android:required="false" />
  </application>
</manifest>
